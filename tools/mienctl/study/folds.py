"""Folds of people, with about equal base rates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mien.core.labels import Label
from mienctl.study.sessions import Session

_CANDIDATE_COUNT = 500


class Split(NamedTuple):
    train: list[Session]
    tune: list[Session]
    test: list[Session]


def make_folds(sessions: list[Session], fold_count: int, seed: int) -> list[set[str]]:
    """The random partition of people whose base rates differ least. scikit-learn stratifies one label only."""
    people = sorted({session.person for session in sessions})
    person_indices = {person: i for i, person in enumerate(people)}
    clip_labels = sorted({session.row.emotion for session in sessions if session.row.emotion})
    labels: list[Label] = sorted({label for session in sessions for label in session.codes.present})
    counts = np.zeros((len(people), 2, len(labels) + len(clip_labels)))
    for session in sessions:
        coded = [session.codes.present.get(label, np.zeros(0)) for label in labels]
        positive_counts = [(values == 1).sum() for values in coded] + [
            session.row.emotion == label for label in clip_labels
        ]
        counts[person_indices[session.person]] += (
            positive_counts,
            [np.isfinite(values).sum() for values in coded] + [1] * len(clip_labels),
        )
    overall = counts[:, 0].sum(0) / counts[:, 1].sum(0).clip(1)
    fold_count, rng = min(fold_count, len(people)), np.random.default_rng(seed)

    def compute_imbalance(folds: np.ndarray) -> float:
        positive_counts, coded = np.tensordot(np.eye(fold_count)[folds].T, counts, 1).transpose(1, 0, 2)
        return float(((positive_counts / coded.clip(1) / overall.clip(1e-3) - 1) ** 2).sum())

    best = min((rng.permutation(len(people)) % fold_count for _ in range(_CANDIDATE_COUNT)), key=compute_imbalance)
    return [
        {person for person, fold_index in zip(people, best, strict=True) if fold_index == fold}
        for fold in range(fold_count)
    ]


def generate_splits(sessions: list[Session], folds: list[set[str]]) -> Iterator[Split]:
    """Each fold tests once and, if there are three or more, tunes once."""
    for i, test in enumerate(folds):
        tune = folds[i - 1] if len(folds) > 2 else set()
        parts = set().union(*folds) - test - tune, tune, test
        yield Split(*([session for session in sessions if session.person in part] for part in parts))
