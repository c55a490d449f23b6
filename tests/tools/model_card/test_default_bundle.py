"""The default bundle on real people, and training on renders. The samples are small, so the floors are low."""

import joblib
import numpy as np
import pytest

from mien.core.geometry import Pose
from mien.sources.image import Image
from mien.tracking.pose import ShapeModel
from mienctl.cli.main import main
from mienctl.datasets import grid, london
from mienctl.model_card import clip_sets, emotions, head_gestures, openface, sides, studio_photos
from mienctl.model_card.runner import BundleRunner
from mienctl.synthesis.render_parameters import sample_render_parameters
from mienctl.synthesis.renderer import Renderer
from mienctl.synthesis.wrinkles import generate_wrinkle_maps
from mienctl.training.faces import SyntheticDataset
from support import labels
from support.commands import read_rows
from support.media import write_video


@pytest.fixture(scope="module")
def runner(data, bundle):
    return BundleRunner(data, bundle)


@pytest.fixture(scope="module")
def dataset(data, bundle):
    """Of three people, fitted in this process: fitting a person and starting workers are both slow."""
    subjects = [subject for subject in london.list_subjects(data) if subject.held_out][:3]
    with pytest.MonkeyPatch.context() as patch, joblib.parallel_config("sequential"):
        patch.setattr(london, "list_subjects", lambda _: subjects)
        return SyntheticDataset(data, bundle.get_table("shape.msgpack", ShapeModel).mean, held_out=True)


def test_smiles_are_separated_from_neutral_photos(runner):
    assert min(studio_photos.compute_smile_aucs(runner).values()) > 0.85


def test_aus_correlate_with_openface(runner, data):
    correlations = openface.compute_au_correlations(runner, clip_sets.list_expressive_clips(data))
    assert openface.average_correlations(correlations) > 0.4


def test_nods_and_shakes_are_recognized(data, bundle):
    assert min(head_gestures.BuhmapTracks(data, bundle).compute_f1_scores()) >= 0.95


def test_read_speech_is_speech_and_rarely_an_emotion(runner, data):
    results = [*map(runner.analyze_file, grid.list_speech_clips(data, held_out=True))]
    assert sum(any(event.kind == "emotion" for event in result.events) for result in results) <= len(results) // 3
    assert np.mean([any(face and face.speaking for face in result.measurements) for result in results]) > 0.6


def test_training_on_four_people_generalizes_to_a_fifth(runner, data, monkeypatch):
    labels = clip_sets.list_java_sed(data)
    first_sentence = {path: label for path, label in labels.items() if path.stem[3:5] == "01"}
    monkeypatch.setattr(emotions, "list_java_sed", lambda _: first_sentence)
    (table,) = emotions.measure_java_sed_training(runner)
    recalls = {row[0]: row[-1] for row in table.rows}
    assert recalls["joy"] >= 0.6
    assert recalls["mean"] > 0.25  # chance is 1 in 6


def test_command_replaces_only_the_selected_tables(data, tmp_path):
    (card := tmp_path / "card.md").write_text(
        "<!-- by pose -->\nold\n<!-- end -->\n<!-- London -->\nkept\n<!-- end -->\n"
    )
    assert main(["model-card", str(data), "--section", "pose", "--update", str(card)]) == 0
    assert card.read_text().startswith("<!-- by pose -->\n| Pointing'04")
    assert card.read_text().endswith("|\n<!-- end -->\n<!-- London -->\nkept\n<!-- end -->\n")


def test_renders_are_seeded_and_show_their_labels(dataset, runner):
    with joblib.parallel_config("sequential"):
        first, second = (dataset.generate_renders(4, seed=3) for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    rng = np.random.default_rng(0)
    parameters = sample_render_parameters(
        dataset.model, dataset.subjects, dataset.subjects[0], generate_wrinkle_maps(rng), rng
    )
    for au in ("AU02", "AU12", "AU26", "AU45"):
        images = [Renderer(dataset.model).render(parameters, {au: level}, Pose(0, 0, 0), rng).image for level in (0, 5)]
        faces = [runner.measure_photo(Image.from_planes(image.clip(0, 255).astype(np.uint8))) for image in images]
        neutral, active = runner.get_intensities(faces, au)
        assert active > neutral + 1


def test_one_sided_aus_are_read_on_their_side(dataset, data, bundle, monkeypatch):
    monkeypatch.setattr(sides, "SyntheticDataset", lambda *_, **__: dataset)
    (table,) = sides.measure_sides(BundleRunner(data, bundle, 10))
    differences = {row[0]: row[3] for row in table.rows}
    assert min(differences["AU12"], differences["AU43"]) > 1
    assert min(differences["AU02"], differences["AU14"]) > 0.1


def test_rendered_study_scores_the_same_in_different_label_formats(dataset, tmp_path):
    rng, renderer = np.random.default_rng(0), Renderer(dataset.model)
    wrinkles, coded = generate_wrinkle_maps(rng), []
    for i, person in enumerate(dataset.subjects):
        parameters = sample_render_parameters(dataset.model, [person], person, wrinkles, rng)
        coded.append({au: np.repeat(rng.permutation([0, 0, 3, 5]), 8).tolist() for au in (12, 26)})
        intensities = [{"AU12": smile, "AU26": jaw} for smile, jaw in zip(*coded[-1].values(), strict=True)]
        images = [
            renderer.render(parameters, levels, Pose(0, 0, 0), np.random.default_rng(i)).image for levels in intensities
        ]
        write_video(tmp_path / f"{i}.mp4", np.clip(images, 0, 255).astype(np.uint8))
    scores = []
    for write in (labels.write_frame_table, labels.write_eaf, labels.write_bp4d, labels.write_gemep):
        lines = ["video,person,labels"]
        for i, levels in enumerate(coded):
            (directory := tmp_path / write.__name__ / str(i)).mkdir(parents=True)
            lines.append(f"{i}.mp4,{i},{write(directory, levels)}")
        (study := tmp_path / "STUDY.csv").write_text("\n".join(lines))
        assert (
            main(
                [
                    "evaluate",
                    str(study),
                    "-o",
                    str(directory),
                    "--cache",
                    str(tmp_path),
                    "--jobs",
                    "1",
                    "--no-learning-curve",
                    "--head",
                    "rules",
                ]
            )
            == 0
        )
        scores.append(
            {
                (r["name"], r["metric"]): float(r["value"])
                for r in read_rows(directory / "scores.csv")
                if r["metric"] in ("mcc", "f1", "auc", "icc")
            }
        )
    assert scores[0]["mean", "auc"] > 0.7
    graded, ungraded = scores[:-2], scores[-2:]
    assert graded == [graded[0]] * len(graded)
    # These hold no intensities, from which the neutral face is learned, so they are only close to the others.
    assert ungraded == [ungraded[0]] * len(ungraded)
    assert ungraded[0]["mean", "auc"] == pytest.approx(graded[0]["mean", "auc"], abs=0.03)
