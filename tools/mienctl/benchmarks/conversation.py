"""A simulated group conversation as a frames table, for timing statistics and reports without a long video."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from mien.core.arrays import Array
from mienctl.export.face_network import AUS

_SMILES_PER_SECOND, _BLINKS_PER_SECOND = 1 / 8, 1 / 4


def simulate_conversation(seconds: float, face_count: int, fps: float = 30, seed: int = 0) -> pd.DataFrame:
    """Independent faces that smile, blink, speak, move and now and then cover their mouth or leave the frame."""
    rng, frames = np.random.default_rng(seed), np.arange(round(seconds * fps))

    def sample_noise(smoothing_seconds: float) -> Array:
        noise = gaussian_filter1d(rng.normal(size=len(frames)), smoothing_seconds * fps, mode="wrap")
        return np.asarray(noise / noise.std())

    def sample_pulses(rate: float, duration: float) -> Array:
        is_active = np.convolve(rng.random(len(frames)) < rate / fps, np.ones(round(duration * fps)), "same") > 0
        return np.asarray(gaussian_filter1d(is_active * 1.0, duration * fps / 8))

    tables = []
    for face in range(face_count):
        columns = {au: (0.4 * sample_noise(0.4)).clip(0) for au in AUS}
        smile, is_covered = sample_pulses(_SMILES_PER_SECOND, 1.5), sample_pulses(1 / 40, 1.5) > 0.5
        columns |= {"AU12": np.where(is_covered, np.nan, columns["AU12"] + 3.4 * smile), "AU06": 2.5 * smile}
        columns |= {"AU45": 5 * sample_pulses(_BLINKS_PER_SECOND, 0.2), "speaking": (sample_noise(2) > 0.5) * 1.0}
        columns |= {"yaw": 18 * sample_noise(1.5), "pitch": 4 * sample_noise(0.6), "roll": 3 * sample_noise(1)}
        columns |= {"attention": 1 / (1 + np.exp(np.abs(columns["yaw"]) / 3 - 3)), "mouth_visible": 1.0 - is_covered}
        columns |= {"valence": 0.7 * smile + 0.05 * sample_noise(1), "arousal": 0.4 + 0.08 * sample_noise(2)}
        keys = {"source": "conversation.mp4", "frame": frames, "time": (frames / fps).round(6), "face": face}
        table = pd.DataFrame(keys | {name: values.round(2) for name, values in columns.items()} | {"size": 60.0})
        tables.append(table[sample_pulses(1 / 40, 1.5) <= 0.5])
    return pd.concat(tables).sort_values(["frame", "face"], ignore_index=True)
