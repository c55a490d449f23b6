"""Scores as a function of the number of people in the training set."""

import math

import numpy as np

from mien.bundle import Bundle
from mien.core.labels import Label
from mien.core.progress import show_progress
from mienctl.evaluation.predictions import Prediction, predict_session
from mienctl.evaluation.scoring import MEAN, compute_point_scores
from mienctl.study.folds import Split
from mienctl.training.study import TrainingOptions, fit_study, split_tuning_set

LearningCurve = dict[tuple[str, str], dict[int, float]]
"""By label kind and metric: the mean score, by the number of people fitted on."""

MAX_FOLD_COUNT = 5
_FRACTIONS = (0.25, 0.5)


def compute_learning_curve(
    splits: list[Split], base: Bundle, options: TrainingOptions, held_out: dict[int, Prediction], labels: list[Label]
) -> LearningCurve:
    """Every point is scored on the same test folds, with nested random subsets of the other people.

    `held_out` has the predictions of the full training sets, by id() of the session.
    """
    splits, rng = splits[:MAX_FOLD_COUNT], np.random.default_rng(options.seed)
    people = [
        rng.permutation(sorted({session.person for session in train + tune})).tolist() for train, tune, _ in splits
    ]
    full_count = round(np.mean([*map(len, people)]))
    person_counts = sorted({math.ceil(fraction * full_count) for fraction in _FRACTIONS} - {full_count})
    test_sessions = [session for split in splits for session in split.test]
    predictions: dict[int, list[Prediction]] = {count: [] for count in person_counts}
    with show_progress("Learning curve", len(splits)) as set_progress:
        for index, (train, tune, test) in enumerate(splits):
            for count in person_counts:
                subset = [session for session in train + tune if session.person in people[index][:count]]
                bundle, _ = fit_study(base, *split_tuning_set(subset, options.seed), options)
                predictions[count] += [predict_session(session, bundle, base) for session in test]
            set_progress(index + 1)
    predictions[full_count] = [held_out[id(session)] for session in test_sessions]
    curve: LearningCurve = {}
    for count, own_predictions in predictions.items():
        for (label, metric), value in compute_point_scores(test_sessions, own_predictions, labels).items():
            if label.name == MEAN and metric in ("mcc", "recall"):
                curve.setdefault((label.kind, metric), {})[count] = value
    return curve
