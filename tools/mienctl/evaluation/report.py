"""The evaluation report: one self-contained HTML page."""

import math
from typing import Any

import jinja2

from mien.outputs.provenance import Provenance
from mienctl.evaluation import plots
from mienctl.evaluation.cross_validation import Evaluation
from mienctl.evaluation.error_model import MAX_FRAMES
from mienctl.evaluation.learning_curve import MAX_FOLD_COUNT
from mienctl.evaluation.scoring import MEAN, MIN_BASE_RATE, SOURCES, TRAINED, Scores
from mienctl.evaluation.statistics import RESAMPLE_COUNT, Estimate
from mienctl.evaluation.weights import describe_head_speed_reliance
from mienctl.study.sessions import Session

_MAX_TIMELINE_COUNT = 6
_METRICS = {
    "mcc": "MCC",
    "f1": "F1",
    "auc": "AUC",
    "icc": "Session ICC(1,1)",
    "intensity_icc": "Intensity ICC(3,1)",
    "recall": "Recall of clips",
    "precision": "Precision",
    "frame_precision": "Precision by frame",
}
_TITLES = {"au": "Action units", "gesture": "Gestures", "emotion": "Emotions", "state": "Mental states"}
_GIRARD, _BALTRUSAITIS = "Girard et al., GFT", "Baltrušaitis et al., GEMEP-FERA"
_PUBLISHED: dict[tuple[str, str], tuple[str, dict[str, float]]] = {
    ("au", "mcc"): (_GIRARD, {"mean": 0.60, "AU12": 0.79, "AU15": 0.44}),
    ("au", "icc"): (_GIRARD, {"mean": 0.89, "AU07": 0.95, "AU12": 0.95, "AU17": 0.80}),
    ("au", "f1"): (
        _BALTRUSAITIS,
        {"mean": 0.461, "AU01": 0.615, "AU02": 0.580, "AU04": 0.427, "AU06": 0.671, "AU07": 0.371, "AU10": 0.349}
        | {"AU12": 0.625, "AU15": 0.144, "AU17": 0.275, "AU18": 0.148, "AU25": 0.818, "AU26": 0.513},
    ),
    ("emotion", "recall"): (
        _BALTRUSAITIS,
        {"mean": 0.440, "anger": 0.111, "fear": 0.360, "joy": 0.548, "relief": 0.538, "sadness": 0.640},
    ),
}


def render_report(study: str, evaluation: Evaluation, errors: list[str], provenance: Provenance) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mienctl.evaluation", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["estimate"] = _format_estimate
    scores = evaluation.scores
    return environment.get_template("report.html.jinja").render(
        evaluation._asdict(),
        study=study,
        provenance=provenance,
        person_columns=[
            key for key in dict.fromkeys(key for row in scores.by_person.values() for key in row) if key[0].name == MEAN
        ],
        learning_curve_plot=evaluation.learning_curve and plots.plot_learning_curve(evaluation.learning_curve),
        head_speed_warning=describe_head_speed_reliance(evaluation.weights),
        errors=errors,
        frames=sum(len(session.recording.times) for session in evaluation.sessions),
        people=sum(map(len, evaluation.folds)),
        levels=[
            _build_level_section(scores, kind) for kind in _TITLES if any(label.kind == kind for label in scores.table)
        ],
        factors=list(dict.fromkeys(effect.factor for effects in scores.effects.values() for effect in effects)),
        confusion_plot=scores.confusion and plots.plot_confusion(scores.confusion),
        weights_plot=evaluation.weights and plots.plot_weights(evaluation.weights),
        timelines=_plot_timelines(evaluation),
        limits={
            "base_rate": MIN_BASE_RATE,
            "resamples": RESAMPLE_COUNT,
            "frames": MAX_FRAMES,
            "curve_folds": MAX_FOLD_COUNT,
        },
    )


def _format_estimate(estimate: Estimate | None) -> str:
    if not estimate or math.isnan(estimate.value):
        return "not measured"
    if math.isnan(estimate.interval[0]):
        return f"{estimate.value:.2f}"
    return "{:.2f} ({:.2f} to {:.2f})".format(estimate.value, *estimate.interval)


def _build_level_section(scores: Scores, kind: str) -> dict[str, Any]:
    labels = [label for label in scores.table if label.kind == kind]
    keys = {key for label in labels for key in scores.table[label]}
    metrics = [metric for metric in _METRICS if any(metric == m for _, m in keys)]
    tables = [
        {
            "metric": metric,
            "title": _METRICS[metric],
            "sources": sorted({source for source, m in keys if m == metric}, key=SOURCES.index),
            "published": _PUBLISHED.get((kind, metric)),
        }
        for metric in metrics
    ]
    plot = metrics and plots.plot_scores(scores, labels, "recall" if "recall" in metrics else "mcc")
    return {"title": _TITLES[kind], "labels": labels, "tables": tables, "plot": plot}


def _plot_timelines(evaluation: Evaluation) -> list[tuple[Session, str]]:
    """For each of the first few people, the recording with the most positive frames."""
    plots_by_person: dict[str, tuple[Session, str]] = {}
    pairs = zip(evaluation.sessions, evaluation.predictions[TRAINED], strict=True)
    for session, prediction in sorted(
        pairs, key=lambda pair: -sum((x == 1).sum() for x in pair[0].codes.present.values())
    ):
        labels = [label for label in evaluation.scores.table if label in session.codes.present]
        if (
            labels
            and len(session.row_indices) > 1
            and session.person not in plots_by_person
            and len(plots_by_person) < _MAX_TIMELINE_COUNT
        ):
            plots_by_person[session.person] = session, plots.plot_timeline(session, prediction, labels)
    return list(plots_by_person.values())
