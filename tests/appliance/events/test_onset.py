import numpy as np
import pytest

from mien.events.onset import estimate_onset


@pytest.mark.parametrize("fps", [15, 30, 60])
@pytest.mark.parametrize("rise_time", [0.01, 0.15, 0.3])
@pytest.mark.parametrize(("baseline", "exponent"), [(0, 1), (0.7, 1), (0, 2)])
def test_onset_of_a_noisy_ramp_is_within_70_ms(fps, rise_time, baseline, exponent):
    rng, times = np.random.default_rng(0), np.arange(0, 3, 1 / fps)
    for true_onset in rng.uniform(1.5, 2, 10):
        values = (
            baseline
            + 3 * np.interp(times, [true_onset, true_onset + rise_time], [0, 1]) ** exponent
            + rng.normal(0, 0.04, len(times))
        )
        samples = [*zip(times, values, strict=True)][: np.argmax(values > baseline + 1.5) + 1]
        assert estimate_onset(reversed(samples)) == pytest.approx(true_onset, abs=0.07)


def test_search_ends_at_an_unknown_sample():
    assert estimate_onset([(3, 4.0), (2.9, 4.0), (2.8, np.nan), (2.7, 0.0)]) == 2.9
