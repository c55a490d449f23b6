import io

import pandas as pd
import pytest

import mien
from mien.bundle import Bundle
from mien.cli.main import main
from mien.emotions.dbn import EmotionTables
from mien.emotions.evidence import get_evidence_labels
from mien.updates.update_validation import validate_bundle
from support.media import SMILE_FRAME_INDEX, read_demo_image
from support.stored_formats import STORED_COMMITS, STORED_DIRECTORY, assemble_stored_bundle


@pytest.mark.parametrize("commit", STORED_COMMITS)
def test_stored_bundle_reproduces_its_self_test_and_keeps_its_labels(commit, tmp_path):
    (path := tmp_path / "lab.mien").write_bytes(assemble_stored_bundle(commit))
    validate_bundle(path.read_bytes())
    (observation,) = mien.Analyzer(path).image(read_demo_image(SMILE_FRAME_INDEX))
    assert observation.gestures["grin"] > 0.9
    assert observation.emotions["delight"] > 0.5


def test_tables_without_head_speeds_get_zero_weights_and_keep_their_hashes():
    data = assemble_stored_bundle("1102dd1")
    bundle = Bundle.read(io.BytesIO(data), "stored")
    tables, evidence_labels = bundle.get_table("emotions.msgpack", EmotionTables), get_evidence_labels(bundle.manifest)
    assert len(tables.edges) == tables.log_ratios.shape[1] == len(evidence_labels)
    assert not tables.log_ratios[:, evidence_labels.get_slice("speed")].any()
    assert tables.signal_evidence is None
    assert Bundle.read(io.BytesIO(bundle.to_bytes()), "copy").files == Bundle.read(io.BytesIO(data), "stored").files


def test_stored_frames_csv_replays_to_its_own_values_and_new_columns_follow(tmp_path):
    (bundle_path := tmp_path / "lab.mien").write_bytes(assemble_stored_bundle("3c5d2de"))
    stored_path, output_path = STORED_DIRECTORY / "frames-3c5d2de.csv", tmp_path / "frames.csv"
    assert main(["analyze", str(stored_path), "--model", str(bundle_path), "-o", str(output_path)]) == 0
    stored, replayed = pd.read_csv(stored_path), pd.read_csv(output_path)
    pd.testing.assert_frame_equal(replayed.iloc[:, : stored.shape[1]], stored, atol=0.02)
    assert replayed[["gaze_yaw", "AU12_left", "valence", "gesture_wink", "zone"]].isna().all(axis=None)
