"""From predictions to scores."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from mien.core.arrays import Array
from mien.core.labels import Label
from mien.emotions.classifier import NEUTRAL
from mienctl.evaluation import statistics
from mienctl.evaluation.error_model import Effect, build_factor_table, estimate_effects
from mienctl.evaluation.predictions import Prediction
from mienctl.evaluation.statistics import Bootstrap, Estimate
from mienctl.study.sessions import Session, find_graded_aus

MIN_BASE_RATE = 0.03
NO_FACE, MEAN = "no face", "mean"
TRAINED, DEFAULT, CODERS, CHANCE = SOURCES = "trained", "default", "coders", "chance"

PointScores = dict[tuple[Label, str], float]
"""By label and metric."""


@dataclass
class Scores:
    untracked: Estimate
    base_rates: dict[Label, float]
    left_out: list[Label]
    table: dict[Label, dict[tuple[str, str], Estimate]] = field(default_factory=dict)
    """By label, or by a kind and MEAN; then by source and metric."""
    confusion: dict[str, Counter[tuple[str, str]]] = field(default_factory=dict)
    """By source: the number of clips, by coded and predicted label."""
    effects: dict[Label, list[Effect]] = field(default_factory=dict)
    by_person: dict[str, PointScores] = field(default_factory=dict)
    """Of the trained bundles."""


def compute_point_scores(sessions: list[Session], predictions: list[Prediction], labels: list[Label]) -> PointScores:
    """MCC and F1 by frame and recall by clip, without intervals, for `labels` and the mean of each kind."""
    scores: PointScores = {}
    pairs = Counter(_get_clip_pairs(sessions, predictions))
    for label in labels:
        truth = _concatenate_codes(sessions, label, levels=False)
        predicted = _concatenate_columns(sessions, [p.probability.get(label) for p in predictions]).round()
        cells = (2 * truth + predicted)[np.isfinite(truth + predicted)].astype(int)
        confusion = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.bincount(cells, minlength=4)
        scores[label, "mcc"], scores[label, "f1"] = (
            statistics.compute_mcc(*confusion),
            statistics.compute_f1(*confusion),
        )
        if label.kind == "emotion" and (count := sum(n for (coded, _), n in pairs.items() if coded == label.name)):
            scores[label, "recall"] = pairs[label.name, label.name] / count
    scores = {key: value for key, value in scores.items() if not math.isnan(value)}
    groups: dict[tuple[Label, str], list[float]] = {}
    for (label, metric), value in scores.items():
        groups.setdefault((Label(label.kind, MEAN), metric), []).append(value)
    return scores | {key: float(np.mean(values)) for key, values in groups.items()}


class Scorer:
    def __init__(self, sessions: list[Session], seed: int) -> None:
        self._sessions, self._seed = sessions, seed
        self._people, self._session_people = np.unique([session.person for session in sessions], return_inverse=True)
        self._frame_sessions = np.repeat(np.arange(len(sessions)), [len(session.row_indices) for session in sessions])
        self._frame_people = self._session_people[self._frame_sessions]
        self._estimate = Bootstrap(len(self._people), seed).estimate_metric
        self._graded_aus = find_graded_aus(sessions)
        self._clip_labels = sorted({session.row.emotion.name for session in sessions if session.row.emotion})

    def compute_scores(self, predictions: dict[str, list[Prediction]]) -> Scores:
        """`predictions` is by source, in the order of the sessions."""
        base_rates = _compute_base_rates(self._sessions)
        rare_aus = [label for label, rate in base_rates.items() if label.kind == "au" and rate < MIN_BASE_RATE]
        scores = Scores(self._estimate_untracked(), base_rates, rare_aus)
        factors = build_factor_table(self._sessions)
        for label in (label for label in base_rates if label not in rare_aus):
            truth = _concatenate_codes(self._sessions, label, levels=False)
            row = scores.table[label] = {}
            for source, own_predictions in predictions.items():
                row |= {(source, metric): x for metric, x in self._score_frames(label, truth, own_predictions).items()}
            # The expected scores of random predictions at the base rate.
            chance = {"mcc": 0.0, "auc": 0.5} | dict.fromkeys(
                ("f1", self._get_precision_name(label)), base_rates[label]
            )
            row |= {
                (CHANCE, metric): _create_constant(value)
                for metric, value in chance.items()
                if (TRAINED, metric) in row
            }
            if label.kind == "au":
                predicted = _concatenate_columns(
                    self._sessions, [p.probability.get(label) for p in predictions[TRAINED]]
                )
                scores.effects[label] = estimate_effects(
                    factors, self._frame_people, np.abs(truth - predicted.round()), self._seed
                )
        for source in (TRAINED, DEFAULT):
            self._score_clips(scores, source, predictions[source])
        for index, person in enumerate(self._people.tolist()):
            own = np.flatnonzero(self._session_people == index).tolist()
            scores.by_person[person] = compute_point_scores(
                [self._sessions[i] for i in own], [predictions[TRAINED][i] for i in own], [*scores.table]
            )
        for kind in dict.fromkeys(label.kind for label in scores.table):
            rows = [row for label, row in scores.table.items() if label.kind == kind]
            keys = dict.fromkeys(key for row in rows for key in row)
            scores.table[Label(kind, MEAN)] = {
                key: statistics.average_estimates([row[key] for row in rows if key in row]) for key in keys
            }
        return scores

    def _get_precision_name(self, label: Label) -> str:
        """Where clips are labelled, an emotion's `precision` is of clips, like its `recall`."""
        return "frame_precision" if label.kind == "emotion" and self._clip_labels else "precision"

    def _score_frames(self, label: Label, truth: Array, predictions: list[Prediction]) -> dict[str, Estimate]:
        probability = _concatenate_columns(self._sessions, [p.probability.get(label) for p in predictions])
        is_scored, predicted = np.isfinite(truth + probability), probability.round()
        if not is_scored.any():
            return {}
        frame_counts = np.bincount(self._frame_sessions, is_scored, len(predictions))
        session_rates = (
            np.bincount(self._frame_sessions[is_scored], values[is_scored], len(predictions))
            / np.where(frame_counts, frame_counts, np.nan)
            for values in (truth, predicted)
        )
        # Rounded log odds keep the order of probabilities near 0 and 1, and limit the distinct rows to resample.
        log_odds = logit(probability.astype(float).clip(1e-9, 1 - 1e-9)).round(2)
        result = {
            "mcc": self._estimate(statistics.compute_mcc, self._frame_people, truth, predicted),
            "f1": self._estimate(statistics.compute_f1, self._frame_people, truth, predicted),
            self._get_precision_name(label): self._estimate(
                statistics.compute_precision, self._frame_people, truth, predicted
            ),
            "auc": self._estimate(statistics.compute_auc, self._frame_people, truth, log_odds),
            "icc": self._estimate(statistics.compute_session_icc, self._session_people, *session_rates),
        }
        if label in self._graded_aus:
            levels = _concatenate_codes(self._sessions, label, levels=True)
            intensity = _concatenate_columns(self._sessions, [p.intensity.get(label) for p in predictions])
            result["intensity_icc"] = self._estimate(
                statistics.compute_intensity_icc, self._frame_people, levels, intensity
            )
        return result

    def _score_clips(self, scores: Scores, source: str, predictions: list[Prediction]) -> None:
        """A clip without a face counts as a miss."""
        pairs = _get_clip_pairs(self._sessions, predictions)
        if confusion := Counter(pair for pair in pairs if pair[0]):
            scores.confusion[source] = confusion
        coded, predicted = np.array(pairs).T
        for name in self._clip_labels:
            truth = np.where(coded == "", np.nan, coded == name)
            row = scores.table.setdefault(Label("emotion", name), {})
            row[source, "recall"] = self._estimate(
                statistics.compute_fraction, self._session_people, np.where(truth == 1, predicted == name, np.nan)
            )
            row[source, "precision"] = self._estimate(
                statistics.compute_precision, self._session_people, truth, (predicted == name) * 1.0
            )
            row[CHANCE, "recall"] = _create_constant(1 / len(self._clip_labels))
            row[CHANCE, "precision"] = _create_constant(float(np.nanmean(truth)))

    def _estimate_untracked(self) -> Estimate:
        masks = [~np.isin(np.arange(len(session.recording.times)), session.frames) for session in self._sessions]
        people = np.repeat(self._session_people, [*map(len, masks)])
        return self._estimate(statistics.compute_fraction, people, np.concatenate(masks).astype(float))


def _create_constant(value: float) -> Estimate:
    return Estimate(value, np.full(statistics.RESAMPLE_COUNT, np.nan))


def _compute_base_rates(sessions: list[Session]) -> dict[Label, float]:
    labels = sorted({label for session in sessions for label in session.codes.present} - {Label("emotion", NEUTRAL)})
    codes = {
        label: np.concatenate([s.codes.present[label] for s in sessions if label in s.codes.present])
        for label in labels
    }
    return {label: float(np.nanmean(values)) if np.isfinite(values).any() else 0.0 for label, values in codes.items()}


def _get_clip_pairs(sessions: list[Session], predictions: list[Prediction]) -> list[tuple[str, str]]:
    """The coded label, or "", and the predicted label of each session."""
    return [
        (session.row.emotion.name if session.row.emotion else "", prediction.clip_label or NO_FACE)
        for session, prediction in zip(sessions, predictions, strict=True)
    ]


def _concatenate_codes(sessions: list[Session], label: Label, *, levels: bool) -> Array:
    columns = [((s.codes.levels if levels else s.codes.present).get(label), s.frames) for s in sessions]
    return _concatenate_columns(sessions, [None if values is None else values[frames] for values, frames in columns])


def _concatenate_columns(sessions: list[Session], columns: list[Array | None]) -> Array:
    """Shape (tracked frames of all sessions,); NaN for a session whose column is None."""
    return np.concatenate(
        [
            np.full(len(session.row_indices), np.nan) if column is None else column
            for session, column in zip(sessions, columns, strict=True)
        ]
    )
