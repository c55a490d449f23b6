import itertools

import numpy as np
import pytest

from mien.emotions.dbn import filter_window


def test_dbn_filter_equals_the_sum_over_all_paths():
    ratios, prior, persistence = np.random.default_rng(0).lognormal(size=6), 0.1, 0.8
    totals = [0.0, 0.0]
    for path in itertools.product((0, 1), repeat=6):
        prior_probabilities = [prior if on else 1 - prior for on in path]
        transitions = [
            persistence * (a == b) + (1 - persistence) * probability
            for (a, b), probability in zip(itertools.pairwise(path), prior_probabilities[1:], strict=True)
        ]
        totals[path[-1]] += prior_probabilities[0] * np.prod(transitions) * np.prod(ratios**path)
    assert filter_window(ratios, np.array(prior), persistence) == pytest.approx(totals[1] / sum(totals))
