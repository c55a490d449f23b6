"""Measures of agreement, and intervals that resample people."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.stats import f_oneway

from mien.core.arrays import Array

RESAMPLE_COUNT = 200


class Estimate(NamedTuple):
    value: float
    draws: Array
    """Its value in each resample of people."""

    @property
    def interval(self) -> tuple[float, float]:
        """95%, by percentiles."""
        is_known = self.draws[np.isfinite(self.draws)]
        low, high = np.percentile(is_known, [2.5, 97.5]).tolist() if len(is_known) else (math.nan, math.nan)
        return low, high


def average_estimates(estimates: list[Estimate]) -> Estimate:
    with warnings.catch_warnings(action="ignore"):  # mean of an all-NaN slice
        return Estimate(
            float(np.nanmean([e.value for e in estimates])), np.nanmean([e.draws for e in estimates], axis=0)
        )


class Bootstrap:
    """Resamples people. All metrics share the resamples, so means of metrics have intervals too."""

    def __init__(self, person_count: int, seed: int) -> None:
        self._multiplicities = np.random.default_rng(seed).multinomial(
            person_count, np.full(person_count, 1 / person_count), RESAMPLE_COUNT
        )

    def estimate_metric(self, metric_function: Callable[..., float], person: Array, *columns: Array) -> Estimate:
        """`metric_function` takes the columns and each row's count. Equal rows are counted instead of repeated."""
        is_known = np.isfinite(columns).all(0)
        if not is_known.any():
            return Estimate(math.nan, np.full(RESAMPLE_COUNT, np.nan))
        distinct, codes = zip(*(np.unique(column[is_known], return_inverse=True) for column in columns), strict=True)
        sizes = [*map(len, distinct)]
        cells, cell_indices = np.unique(np.ravel_multi_index(codes, sizes), return_inverse=True)
        values = [column[code] for column, code in zip(distinct, np.unravel_index(cells, sizes), strict=True)]
        counts = coo_array(
            (np.ones(len(cell_indices), int), (cell_indices, person[is_known])),
            (len(cells), self._multiplicities.shape[1]),
        ).tocsr()
        with warnings.catch_warnings(action="ignore"):  # a resample may lack a class
            return Estimate(
                metric_function(*values, counts.sum(1)),
                np.array(
                    [metric_function(*values, counts @ multiplicities) for multiplicities in self._multiplicities]
                ),
            )


def _require_both_classes(metric: Callable[[Array, Array], float]) -> Callable[[Array, Array, Array], float]:
    """`metric` takes the counts of negatives and of positives at each distinct prediction, in rising order.

    scikit-learn's metrics give the same values, but their input validation would dominate the bootstrap.
    """

    def compute_metric(truth: Array, prediction: Array, count: Array) -> float:
        _, ranks = np.unique(np.append(prediction, (0, 1)), return_inverse=True)
        negatives, positives = (np.bincount(ranks[:-2], count * (truth == c), ranks.max() + 1) for c in (0, 1))
        return float(metric(negatives, positives)) if negatives.any() and positives.any() else math.nan

    return compute_metric


@_require_both_classes
def compute_mcc(negatives: Array, positives: Array) -> float:
    denominator = math.sqrt(negatives.sum() * positives.sum() * (negatives + positives).prod())
    return float(negatives[0] * positives[1] - negatives[1] * positives[0]) / denominator if denominator else 0.0


@_require_both_classes
def compute_f1(negatives: Array, positives: Array) -> float:
    return float(2 * positives[1] / (positives.sum() + positives[1] + negatives[1]))


@_require_both_classes
def compute_precision(negatives: Array, positives: Array) -> float:
    """0 if nothing is predicted."""
    return float(positives[1] / max(positives[1] + negatives[1], 1))


@_require_both_classes
def compute_auc(negatives: Array, positives: Array) -> float:
    return float(positives @ (negatives.cumsum() - negatives / 2) / (positives.sum() * negatives.sum()))


def compute_fraction(values: Array, count: Array) -> float:
    return float(np.average(values, weights=count)) if count.any() else math.nan


def compute_icc_1_1(ratings: Array) -> float:
    """Shrout and Fleiss's ICC(1,1) of (targets, judges), from the one-way analysis of variance."""
    targets, judges = ratings.shape
    if targets < 2:
        return math.nan
    f = float(f_oneway(*ratings).statistic)
    return 1.0 if math.isinf(f) else (f - 1) / (f + judges - 1)


def compute_icc_3_1(ratings: Array, count: Array | None = None) -> float:
    """Their ICC(3,1): the judges' mean covariance over their mean variance."""
    if count is not None and count.sum() < 2:
        return math.nan
    covariance = np.cov(ratings.T, fweights=count)
    return float((covariance.sum() / covariance.trace() - 1) / (len(covariance) - 1))


def compute_session_icc(first: Array, second: Array, count: Array) -> float:
    return compute_icc_1_1(np.repeat(np.column_stack([first, second]), count, axis=0))


def compute_intensity_icc(first: Array, second: Array, count: Array) -> float:
    return compute_icc_3_1(np.column_stack([first, second]), count)
