import json

import numpy as np
import pytest

import mien
from mien.bundle import Bundle
from mien.tracking.face_network import GRAPH_MEMBER
from mien.updates.update_validation import validate_bundle
from mienctl.study.cache import FeatureCache
from mienctl.study.replay import replay_action_units, replay_temporal_models
from mienctl.study.sessions import TrackingOptions, open_sessions
from mienctl.study.study_file import read_study
from support.study import FRAME_COUNT, run_study_command

pytestmark = pytest.mark.usefixtures("shorten_training")


@pytest.mark.parametrize("kind", ["network", "sift-svm", "gabor-svm", "rules"])
def test_trained_bundle_gives_the_same_values_on_the_device(study, bundle, tmp_path, kind):
    assert run_study_command("train", study, path := tmp_path / "lab.mien", "--head", kind) == 0
    validate_bundle(path.read_bytes())
    trained = Bundle.load(path)
    assert set(bundle.manifest.labels) < set(trained.manifest.labels)
    options = TrackingOptions(None, FeatureCache(study.parent / "cache"), 1, uses_paper_heads=kind != "network")
    with open_sessions(read_study(study), bundle, options) as (sessions, _):
        all_series = [replay_action_units(session, trained, bundle) for session in sessions[:2]]
    for smiles, (session, series) in enumerate(zip(sessions, all_series, strict=False)):
        observations = [*mien.Analyzer(path).file(session.row.video)]
        np.testing.assert_array_equal([[*face.aus.values()] for face in observations], series.intensity)
        probabilities = [[*(face.gestures | face.emotions | face.states).values()] for face in observations]
        np.testing.assert_allclose(probabilities, replay_temporal_models(session, series, trained), atol=1e-6)
        last = observations[-1]
        # The lips stretch at the end of the clip without a smile, which the geometric rule reads as AU12.
        medians = [np.median([face.au_probabilities[au] for face in observations]) for au in ("AU12", "AU13")]
        assert [*map(round, [*medians, last.gestures["grin"]])] == [smiles] * 3
        assert round(last.emotions["delight"]) == smiles == 1 - round(last.emotions["neutral"])
        assert np.isnan(last.aus["AU13"])


def test_unreadable_recording_is_left_out_and_cached_ones_are_reused(study, tmp_path, capsys):
    (study.parent / "broken.mp4").write_text("no video")
    (other := study.with_name("clips.csv")).write_text(
        "video,person,emotion\n0-0.mp4,a,neutral\nbroken.mp4,b,joy\n1-1.mp4,b,joy\n"
    )
    arguments = "--jobs", "2", "--force", "--cache", str(tmp_path / "cache")
    for tracked in (3, 1):
        assert run_study_command("train", other, tmp_path / "lab.mien", *arguments) == 1
        messages = capsys.readouterr().err
        assert f"Tracking {tracked} of 3" in messages
        assert "broken.mp4: cannot be decoded" in messages
    assert "neutral" in Bundle.load(tmp_path / "lab.mien").manifest.emotions


def test_emotion_without_positive_slices_is_reported_and_the_rest_is_trained(study, tmp_path, capsys):
    codes = (f"{frame},{int(frame % 5 == 2)},{int(frame > 11)}" for frame in range(FRAME_COUNT))
    study.with_name("brief.csv").write_text("\n".join(["frame,emotion_pride,state_bored", *codes]))
    (other := study.with_name("one.csv")).write_text("video,person,labels\n0-0.mp4,a,brief.csv\n")
    assert run_study_command("train", other, tmp_path / "lab.mien") == 0
    output = capsys.readouterr()
    assert (output.err.split()[-1], output.out.splitlines()[-1]) == ("pride", "Trained state: bored")
    assert "pride" not in Bundle.load(tmp_path / "lab.mien").manifest.emotions


def test_existing_bundle_is_not_overwritten_without_force(study, tmp_path, capsys):
    (path := tmp_path / "lab.mien").write_text("trained earlier")
    assert (run_study_command("train", study, path), path.read_text()) == (1, "trained earlier")
    assert "--force" in capsys.readouterr().err
    assert run_study_command("train", study, study, "--force") == 1


def test_replay_with_a_neutral_clip_equals_the_device_and_retraining_replaces_the_signals(study, bundle, tmp_path):
    rows = ["0-0.mp4,a,0-0a.csv,neutral,1-0.mp4", "0-1.mp4,a,0-1a.csv,joy,1-0.mp4"]
    (other := study.with_name("neutral.csv")).write_text("\n".join(["video,person,labels,emotion,neutral", *rows]))
    assert run_study_command("train", other, path := tmp_path / "lab.mien") == 0
    trained = Bundle.load(path)
    options = TrackingOptions(None, FeatureCache(study.parent / "cache"), 1)
    with open_sessions(read_study(other), bundle, options) as ((_, session), _):
        series = replay_action_units(session, trained, bundle)
    observations = [*mien.Analyzer(path, neutral=session.row.neutral).file(session.row.video)]
    np.testing.assert_allclose([[*face.aus.values()] for face in observations], series.intensity)
    np.testing.assert_allclose(
        [[face.signals[name] for name in trained.manifest.signals] for face in observations], series.signals
    )
    assert json.loads(trained.files["provenance.json"])["bundle_version"] == bundle.manifest.version
    assert run_study_command("train", other, second_path := tmp_path / "second.mien", "--from", str(path)) == 0
    assert Bundle.load(second_path).manifest.signals == trained.manifest.signals


def test_default_head_caches_no_face_images(study, bundle):
    options = TrackingOptions(None, FeatureCache(study.parent / "cache"), 1)
    with open_sessions(read_study(study), bundle, options) as (sessions, _):
        assert sessions[0].recording.feature_dtype.names == (GRAPH_MEMBER,)
