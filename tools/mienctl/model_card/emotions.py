"""Recall of acted emotion in whole clips."""

import csv
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mienctl.datasets import crema
from mienctl.evaluation.cross_validation import cross_validate
from mienctl.evaluation.scoring import NO_FACE, TRAINED
from mienctl.model_card.clip_sets import list_held_out_crema, list_java_sed
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Row, Table, compute_mean
from mienctl.study.cache import FeatureCache
from mienctl.study.sessions import TrackingOptions, open_sessions
from mienctl.study.study_file import read_study
from mienctl.training.study import TrainingOptions

LabelPairs = Sequence[tuple[str, str]]
"""The true and the predicted label of each item."""


def compute_recalls(pairs: LabelPairs, labels: Sequence[str]) -> list[float]:
    """The mean, then each label's."""
    recalls = [compute_mean([predicted == label for true, predicted in pairs if true == label]) for label in labels]
    return [compute_mean(recalls), *recalls]


def create_confusion_table(name: str, title: str, pairs: LabelPairs) -> Table:
    counts, labels = Counter(pairs), sorted({true for true, _ in pairs})
    columns = labels + sorted({predicted for _, predicted in pairs} - {*labels})
    mean, *recalls = compute_recalls(pairs, labels)
    rows: list[Row] = [
        (label, *(counts[label, column] for column in columns), recall)
        for label, recall in zip(labels, recalls, strict=True)
    ]
    return Table(
        name, [f"{title}: true \\ predicted", *columns, "recall"], [*rows, ("mean", *[""] * len(columns), mean)]
    )


def measure_crema(runner: BundleRunner) -> Iterator[Table]:
    """The bundle chooses among all its emotions, so a clip that is called surprise is a miss."""
    clips = runner.limit_items(list_held_out_crema(runner.data_directory))
    pairs = [(clip.emotion, runner.analyze_file(clip.path).label or NO_FACE) for clip in clips]

    def create_row(title: str, indices: list[int], own_pairs: LabelPairs = pairs) -> Row:
        recalls = compute_recalls([own_pairs[index] for index in indices], crema.EMOTIONS)
        return title, len({clips[index].person for index in indices}), len(indices), *recalls

    all_indices = [*range(len(clips))]
    rows = [create_row("all", all_indices)]
    for values in ([clip.sex for clip in clips], [clip.race for clip in clips]):
        rows += [create_row(group, [i for i in all_indices if values[i] == group]) for group in sorted({*values})]
    majority = [(clip.emotion, crema.EMOTIONS[int(np.argmax(clip.votes))]) for clip in clips]
    rows.append(create_row("all, by the raters' majority", all_indices, majority))
    yield Table("CREMA-D", ["CREMA-D, held-out actors", "people", "clips", "mean recall", *crema.EMOTIONS], rows)
    yield create_confusion_table("CREMA-D confusion", "CREMA-D", pairs)


def measure_java_sed(runner: BundleRunner) -> Iterator[Table]:
    """A clip's neutral is the first other neutral clip of that person, so no clip is its own baseline."""
    labels = list_java_sed(runner.data_directory)
    paths, names = runner.limit_items([*labels]), sorted({*labels.values()})
    neutral_paths = [path for path, label in labels.items() if label == "neutral"]
    neutrals = [
        next(other for other in neutral_paths if other.stem[:2] == path.stem[:2] and other != path) for path in paths
    ]
    pairs = [(labels[path], runner.analyze_file(path).label or NO_FACE) for path in paths]
    calibrated_pairs = [
        (labels[path], runner.analyze_file(path, neutral).label or NO_FACE)
        for path, neutral in zip(paths, neutrals, strict=True)
    ]
    rows = [
        ("no neutral given", *compute_recalls(pairs, names)),
        ("with `--neutral`", *compute_recalls(calibrated_pairs, names)),
    ]
    yield Table("Java-SED", [f"Java-SED, {len(paths)} clips", "mean recall", *names], rows)
    yield create_confusion_table("Java-SED confusion", "Java-SED", pairs)


def measure_java_sed_training(runner: BundleRunner) -> Iterator[Table]:
    """As `mienctl evaluate` does. The fitted bundles are discarded."""
    labels = list_java_sed(runner.data_directory)
    with tempfile.TemporaryDirectory() as directory:
        study_path, bundle_path = Path(directory, "STUDY.csv"), Path(directory, "base.mien")
        with study_path.open("w", newline="", encoding="utf-8") as file:
            rows = ((path.absolute(), path.stem[:2], labels[path]) for path in runner.limit_items([*labels]))
            csv.writer(file).writerows([("video", "person", "emotion"), *rows])
        bundle_path.write_bytes(runner.bundle.to_bytes())
        options = TrackingOptions(bundle_path, FeatureCache(Path(directory)), job_count=1)
        with open_sessions(read_study(study_path), runner.bundle, options) as (sessions, _):
            evaluation = cross_validate(
                sessions, runner.bundle, TrainingOptions({"": "network"}, 0), 10, with_learning_curve=False
            )
    pairs = [*evaluation.scores.confusion[TRAINED].elements()]
    yield create_confusion_table("Java-SED training", "Java-SED after `mienctl train`, by person", pairs)
