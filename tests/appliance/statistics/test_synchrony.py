import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import mien
from mien.statistics.bins import Bin
from mien.statistics.synchrony import CrossCorrelation, compute_response_metrics
from mienctl.benchmarks.conversation import simulate_conversation
from support.media import compose_scene, read_demo_images, write_video


def compute_values(frames):
    return mien.compute_statistics(frames).set_index(["face", "name", "metric"]).value.sort_index()


@pytest.mark.parametrize(("fps", "delay"), [(25, 0.4), (30, -0.4), (10, 1.2)])
def test_delayed_copy_gives_its_lag_and_answers_the_smiles(fps, delay):
    leader = simulate_conversation(60, 1, fps)
    follower = leader.assign(frame=leader.frame + round(abs(delay) * fps))
    frames = pd.concat([leader.assign(face=int(delay < 0)), follower.assign(face=int(delay > 0))])
    values = compute_values(frames.assign(time=(frames.frame / fps).round(6)))
    for signal in ("AU12", "head_speed"):
        correlation = values[0, f"synchrony_{signal}_with_face_1"]
        assert correlation["lag"] == pytest.approx(delay, abs=0.02)
        assert correlation["correlation"] > 0.95 > correlation["baseline_high"]
    answered = values[int(delay < 0), f"smile_answered_by_face_{int(delay > 0)}"]
    assert answered["count"] > 2
    assert answered["fraction"] == (abs(delay) < 1)
    assert answered["baseline"] < 0.3


def test_video_beside_its_delayed_copy_gives_the_lag(tmp_path):
    images = [image[:, 260:620] for image in read_demo_images(150, 310)]
    pairs = zip(images[10:], images, strict=False)
    video = write_video(
        tmp_path / "pair.mp4",
        [compose_scene((left, 20, 90, 280), (right, 340, 90, 280)) for left, right in pairs],
        times=[i / 25 for i in range(150)],
    )
    frames = mien.to_pandas(mien.Analyzer().file(video))
    sign = np.sign(frames.groupby("face").left.mean().diff()[1])
    assert compute_values(frames)[0, "synchrony_AU12_with_face_1", "lag"] == pytest.approx(0.4 * sign, abs=0.05)


@pytest.mark.parametrize("seconds", [4, 20, 60])
def test_unrelated_signals_rarely_exceed_the_baseline(seconds):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(100):
        first, second = gaussian_filter1d(rng.normal(size=(2, 10 * seconds)), 4).clip(0)
        p_values.append(CrossCorrelation(first, second, 0).compute_metrics([Bin(0, seconds)])["p"].item())
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1
    assert 0.35 < np.nanmean(p_values) < 0.65


def test_correlation_equals_pandas_with_gaps():
    rng = np.random.default_rng(0)
    signals = pd.DataFrame(gaussian_filter1d(rng.normal(size=(700, 2)), 3, axis=0)).mask(rng.random((700, 2)) < 0.1)
    detrended = signals - signals.rolling(101, center=True, min_periods=1).mean()
    correlations, _ = CrossCorrelation(*signals.to_numpy().T, 5).correlate_bin(Bin(10, 70))
    expected = [detrended[0][50:650].corr(detrended[1].shift(-lag)) for lag in range(-20, 21)]
    np.testing.assert_allclose(correlations[0], expected, atol=1e-4)


def test_constant_signal_has_unknown_synchrony():
    metrics = CrossCorrelation(np.full(100, 2.0), np.sin(np.arange(100)), 0).compute_metrics([Bin(0, 10)])
    assert np.isnan([metrics[name] for name in ("correlation", "lag", "baseline", "p")]).all()


def test_response_must_follow_within_one_second():
    metrics = compute_response_metrics(
        np.array([1.0, 5, 10, 19.9]), np.array([0.1, 2, 4.9, 11.1]), Bin(0, 20), [Bin(0, 20)]
    )
    assert (metrics["count"], metrics["fraction"]) == (4, 0.25)
    assert metrics["baseline"] == pytest.approx(4 / 20, abs=0.04)
