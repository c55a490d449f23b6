"""The report's plots, as data URIs."""

import base64
import io
from collections import Counter

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from mien.core.labels import Label
from mienctl.evaluation.learning_curve import LearningCurve
from mienctl.evaluation.predictions import Prediction
from mienctl.evaluation.scoring import CHANCE, CODERS, DEFAULT, TRAINED, Scores
from mienctl.evaluation.weights import Weights
from mienctl.study.sessions import Session

mpl.rcParams.update({"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
_COLOURS = {TRAINED: "#1765a3", DEFAULT: "#9aa5ae", CODERS: "#d98324"}
_WIDTH = 8.5
_MAX_WEIGHT_COUNT = 7


def plot_scores(scores: Scores, labels: list[Label], metric: str) -> str:
    figure = Figure((_WIDTH, 2.8), layout="constrained")
    axes = figure.subplots()
    for shift, (source, colour) in enumerate(_COLOURS.items(), -1):
        points = [
            (i + 0.2 * shift, estimate)
            for i, label in enumerate(labels)
            if (estimate := scores.table[label].get((source, metric)))
        ]
        if points:
            positions = [position for position, _ in points]
            axes.vlines(positions, *zip(*(estimate.interval for _, estimate in points), strict=True), color=colour)
            axes.plot(positions, [estimate.value for _, estimate in points], "o", color=colour, label=source)
    axes.set_xticks(range(len(labels)), [label.name for label in labels], rotation=45 * (len(labels) > 12))
    axes.set(
        ylabel=metric.upper() if metric == "mcc" else metric,
        xlim=(-0.6, len(labels) - 0.4),
        ylim=(min(-0.03, axes.get_ylim()[0]), 1.03),
    )
    if chance := scores.table[labels[-1]].get((CHANCE, metric)):
        axes.axhline(chance.value, color="black", linestyle=":", linewidth=1, label=CHANCE)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    return _encode_data_uri(figure)


def plot_confusion(confusion: dict[str, Counter[tuple[str, str]]]) -> str:
    figure = Figure((_WIDTH, 3.8), layout="constrained")
    for axes, (source, counts) in zip(
        figure.subplots(1, len(confusion), squeeze=False)[0], confusion.items(), strict=True
    ):
        coded_labels = sorted({coded for coded, _ in counts})
        predicted_labels = coded_labels + sorted({predicted for _, predicted in counts} - set(coded_labels))
        matrix = np.array([[counts[coded, predicted] for predicted in predicted_labels] for coded in coded_labels])
        fractions = matrix / matrix.sum(1, keepdims=True)
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(matrix):
            axes.text(
                column,
                row,
                str(count),
                ha="center",
                va="center",
                color="white" if fractions[row, column] > 0.5 else "black",
            )
        axes.set_xticks(range(len(predicted_labels)), predicted_labels, rotation=45, ha="right")
        axes.set_yticks(range(len(coded_labels)), coded_labels)
        axes.set(title=source, xlabel="predicted", ylabel="coded")
    return _encode_data_uri(figure)


def plot_weights(weights: Weights) -> str:
    rows = -(-len(weights) // 3)
    figure = Figure((_WIDTH, 1.9 * rows), layout="constrained")
    for i, (dbn_name, gains) in enumerate(weights.items(), 1):
        names = sorted(gains, key=lambda name: abs(gains[name]))[-_MAX_WEIGHT_COUNT:]
        axes = figure.add_subplot(rows, 3, i, title=dbn_name)
        axes.barh(
            names,
            [gains[name] for name in names],
            color=[_COLOURS[TRAINED if gains[name] > 0 else CODERS] for name in names],
        )
    return _encode_data_uri(figure)


def plot_timeline(session: Session, prediction: Prediction, labels: list[Label]) -> str:
    figure = Figure((_WIDTH, 0.7 + 0.32 * len(labels)), layout="constrained")
    axes, times = figure.subplots(), session.recording.times
    for row, label in enumerate(labels):
        coded, probability = session.codes.present[label], np.full(len(times), np.nan)
        probability[session.frames] = prediction.probability.get(label, np.nan)
        for mask, colour in ((coded == 1, "#f3c793"), (np.isnan(coded), "#e4e4e4")):
            axes.fill_between(times, -row, 0.8 - row, mask.tolist(), color=colour, step="mid", linewidth=0.5)
        axes.plot(times, 0.8 * probability - row, color=_COLOURS[TRAINED], linewidth=0.8)
    axes.set_yticks(0.4 - np.arange(len(labels)), [label.name for label in labels])
    axes.set(xlabel="seconds", xmargin=0)
    return _encode_data_uri(figure)


def plot_learning_curve(curve: LearningCurve) -> str:
    figure = Figure((_WIDTH, 2.8), layout="constrained")
    axes = figure.subplots()
    for (kind, metric), points in curve.items():
        axes.plot([*points], [*points.values()], "o-", label=f"{kind}: mean {metric}")
    axes.set_xticks(sorted({count for points in curve.values() for count in points}))
    axes.set(xlabel="people in the training and tuning sets", ylim=(min(-0.03, axes.get_ylim()[0]), 1.03))
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    return _encode_data_uri(figure)


def _encode_data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
