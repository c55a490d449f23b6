"""Cross-validation by person."""

from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle
from mien.core.progress import show_progress
from mienctl.evaluation.learning_curve import LearningCurve, compute_learning_curve
from mienctl.evaluation.predictions import Prediction, get_second_coder_prediction, predict_session
from mienctl.evaluation.scoring import CODERS, DEFAULT, TRAINED, Scorer, Scores
from mienctl.evaluation.weights import Weights, average_weights, compute_weights
from mienctl.study.folds import generate_splits, make_folds
from mienctl.study.sessions import Session
from mienctl.training.study import TrainingOptions, fit_study


class Evaluation(NamedTuple):
    sessions: list[Session]
    folds: list[set[str]]
    head_kinds: dict[str, str]
    predictions: dict[str, list[Prediction]]
    """By source, in the order of `sessions`."""
    scores: Scores
    weights: Weights
    learning_curve: LearningCurve


def cross_validate(
    sessions: list[Session], base: Bundle, options: TrainingOptions, fold_count: int, *, with_learning_curve: bool
) -> Evaluation:
    folds = make_folds(sessions, fold_count, options.seed)
    splits = [*generate_splits(sessions, folds)]
    held_out: dict[int, Prediction] = {}
    fold_weights = []
    with show_progress("Cross-validating", len(folds)) as set_progress:
        for train, tune, test in splits:
            bundle, _ = fit_study(base, train, tune, options)
            held_out |= {id(session): predict_session(session, bundle, base) for session in test}
            signals = np.concatenate([held_out[id(session)].signal_samples for session in test])
            fold_weights.append(compute_weights(bundle, signals))
            set_progress(len(fold_weights))
    predictions = {
        TRAINED: [held_out[id(session)] for session in sessions],
        DEFAULT: [predict_session(session, base, base) for session in sessions],
    }
    if any(session.row.second_codings for session in sessions):
        predictions[CODERS] = [*map(get_second_coder_prediction, sessions)]
    scores = Scorer(sessions, options.seed).compute_scores(predictions)
    weights = average_weights(fold_weights, [name for kind, name in scores.table if kind in ("emotion", "state")])
    curve = {}
    if with_learning_curve:
        curve = compute_learning_curve(splits, base, options, held_out, [*scores.table])
    return Evaluation(sessions, folds, options.head_kinds, predictions, scores, weights, curve)
