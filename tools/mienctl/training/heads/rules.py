"""Baltrušaitis et al.'s geometric rules (their Table I), with thresholds fitted by F1."""

import itertools

import numpy as np
from sklearn.linear_model import LinearRegression

from mien.core.arrays import Array
from mienctl.export.geometry import MEASURES
from mienctl.export.graph import Graph
from mienctl.training.heads.base import FittedHead, fit_intensity_regression
from mienctl.training.samples import SampleTable

Condition = tuple[str, int]
"""A measure, and 1 if the AU makes it grow or -1 if it makes it shrink."""
Rule = list[list[Condition]]
"""A disjunction of conjunctions of conditions."""

TABLE_I: dict[str, Rule] = {
    "AU01": [[("brow over eye", 1)]],
    "AU02": [[("brow over eye", 1)]],
    "AU10": [[("nose to upper lip", -1)]],
    "AU12": [[("mouth corners at anchor", 1), ("anchor to mouth corner", 1)], [("eye to mouth corner", -1)]],
    "AU25": [[("between the lips", 1)]],
    "AU26": [[("nose to lower lip", 1)]],
}
_QUANTILES = np.linspace(0.02, 0.998, 60)


def fit_rules(train: SampleTable, _tune: SampleTable, aus: list[str], _seed: int) -> FittedHead:
    measures = train["geometry"].astype(np.float32)
    fitted = []
    for au, name in enumerate(aus):
        coded = np.isfinite(train["present"][:, au])
        # For the AUs that the paper gives no rule, the best single condition is used.
        rules = (
            [TABLE_I[name]]
            if name in TABLE_I
            else [[[condition]] for condition in itertools.product(MEASURES, (1, -1))]
        )
        candidates = [
            (*_fit_thresholds(rule, measures[coded], train["present"][coded, au] == 1), rule) for rule in rules
        ]
        _, thresholds, rule = max(candidates, key=lambda candidate: candidate[0])
        selector = _build_selector(rule)
        weights, bias = fit_intensity_regression(LinearRegression(), measures @ selector, train["levels"][:, [au]])
        fitted.append((rule, selector, thresholds, (measures @ selector).std(0) + 1e-6, selector @ weights, bias))

    def add_to_graph(graph: Graph) -> tuple[str, str]:
        op = graph.op
        x = op("Reshape", "geometry", [1, -1])
        levels, scores = [], []
        for rule, selector, thresholds, standard_deviation, weights, bias in fitted:
            margins = op("Gemm", x, selector / standard_deviation, -thresholds / standard_deviation)
            conjunctions = [
                op("ReduceMin", op("Gather", margins, conditions, axis=1), axes=[1])
                for conditions in _index_conditions(rule)
            ]
            scores.append(op("Max", *conjunctions))
            levels.append(op("Gemm", x, weights, bias))
        return op("Concat", *levels, axis=1), op("Concat", *scores, axis=1)

    return FittedHead({"geometry": (len(MEASURES),)}, add_to_graph)


def _build_selector(rule: Rule) -> Array:
    """Shape (measures, conditions), signed so that every condition holds above its threshold."""
    return np.array(
        [np.eye(len(MEASURES))[MEASURES.index(name)] * sign for conditions in rule for name, sign in conditions]
    ).T


def _index_conditions(rule: Rule) -> list[list[int]]:
    count = itertools.count()
    return [[next(count) for _ in conditions] for conditions in rule]


def _fit_thresholds(rule: Rule, measures: Array, present: Array) -> tuple[float, Array]:
    """The best F1, by coordinate ascent, and its thresholds."""
    values = measures @ _build_selector(rule)
    candidates = np.quantile(values, _QUANTILES, axis=0)

    def compute_f1(thresholds: Array) -> float:
        holds = np.any(
            [(values[:, conditions] > thresholds[conditions]).all(1) for conditions in _index_conditions(rule)], axis=0
        )
        return float(2 * (holds & present).sum() / (holds.sum() + present.sum()))

    best = np.quantile(values, 1 - present.mean(), axis=0)
    indices = np.arange(len(best))
    for condition in np.tile(indices, 1 if len(indices) == 1 else 3):
        options = np.sort([best[condition], *candidates[:, condition]])
        scores = np.array([compute_f1(np.where(indices == condition, option, best)) for option in options])
        tied_options = options[scores == scores.max()]
        best[condition] = tied_options[len(tied_options) // 2]  # the middle one has a margin on both sides
    return compute_f1(best), best
