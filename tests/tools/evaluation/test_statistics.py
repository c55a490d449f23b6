import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, matthews_corrcoef, precision_score, roc_auc_score

from mienctl.evaluation import statistics
from mienctl.evaluation.error_model import estimate_effects

SHROUT_AND_FLEISS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])


def test_iccs_match_shrout_and_fleiss_1979():
    assert statistics.compute_icc_1_1(SHROUT_AND_FLEISS) == pytest.approx(0.17, abs=0.005)
    assert statistics.compute_icc_3_1(SHROUT_AND_FLEISS) == pytest.approx(0.71, abs=0.005)


def test_intervals_resample_people_not_frames():
    rng = np.random.default_rng(0)
    person, truth = np.repeat(np.arange(6), 2000), rng.integers(2, size=12_000).astype(float)
    prediction = np.where(person < 3, truth, rng.integers(2, size=12_000))
    estimate = statistics.Bootstrap(6, 0).estimate_metric(statistics.compute_mcc, person, truth, prediction)
    assert estimate.value == pytest.approx(matthews_corrcoef(truth, prediction))
    assert np.ptp(estimate.interval) > 0.5


def test_error_model_finds_a_frame_effect_and_no_spurious_group_effect():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(20), 300)
    table = pd.DataFrame({"yaw": rng.normal(size=6000), "roll": rng.normal(size=6000), "group": person % 2 == 0})
    intercepts = np.repeat(rng.normal(size=10), 2) + 0.3 * (np.arange(20) % 2)
    is_error = rng.random(6000) < expit(-1.5 + 0.6 * table["yaw"].to_numpy() + intercepts[person])
    yaw, roll, group = estimate_effects(table, person, is_error.astype(float), 0)
    assert yaw.log_odds == pytest.approx(0.6, abs=0.1)
    assert yaw.p < 0.001 < min(roll.p, group.p)
    assert group.standard_error > 5 * roll.standard_error


@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, count = rng.integers(2, size=60), rng.integers(4, size=60)
    scores = (truth + rng.normal(size=60)).round(1)
    for actual, expected, prediction in (
        (statistics.compute_mcc, matthews_corrcoef, 1.0 * (scores > 0.5)),
        (statistics.compute_f1, f1_score, 1.0 * (scores > 0.5)),
        (statistics.compute_precision, precision_score, 1.0 * (scores > 0.5)),
        (statistics.compute_auc, roc_auc_score, scores),
    ):
        assert actual(truth, prediction, count) == pytest.approx(expected(truth, prediction, sample_weight=count))
