"""The default bundle's face model: the exported network, and its values for neutral faces and for speech."""

from pathlib import Path

import numpy as np

from mien.bundle import Bundle
from mien.bundle.manifest import SignalSource
from mien.core.arrays import Array
from mien.core.signals import PUBLIC_SIGNALS
from mien.measurement.face_model import OutputLayout
from mien.measurement.output_converter import DERIVED_SIGNALS, EMOTION_COORDINATES
from mien.pipeline import load_baseline
from mienctl.export.face_network import AUS, PRESENCE_SLOPE, export_face_network
from mienctl.export.package import assemble_bundle
from mienctl.training.default_manifest import build_action_units, build_manifest
from mienctl.training.real_tracks import measure_track

EVIDENCE_SIGNALS = [f"evidence_{name}" for name in EMOTION_COORDINATES]
_SPEECH_AUS = [au for au in AUS if 10 <= int(au[2:]) <= 28 and au not in ("AU25", "AU26")]
"""Speech moves these without being coded as them."""
_SPEECH_QUANTILE, _SPEECH_MARGIN = 0.97, 1.0
"""The allowance lifts the presence threshold half a level above that quantile of neutral speech."""


def build_face_bundle(weights: dict[str, Array], tables: dict[str, bytes], neutral_clips: list[Path]) -> Bundle:
    """A bundle without temporal models. `neutral_clips` show different people who speak without emotion."""
    network, signals = export_face_network(weights), [*PUBLIC_SIGNALS, *EVIDENCE_SIGNALS]

    def build_bundle(neutral_values: dict[str, float], speech_allowances: dict[str, float]) -> Bundle:
        units = build_action_units(network.outputs, [PRESENCE_SLOPE] * len(AUS), speech_allowances)
        sources = {
            name: SignalSource(network.outputs[name], neutral_values.get(name))
            for name in signals
            if name not in DERIVED_SIGNALS
        }
        bundle = Bundle(build_manifest(units), tables | network.files)
        return bundle.replace({}, face_model="face_network", signals=signals, signal_sources=sources)

    bundle = assemble_bundle(build_bundle({}, {}))
    resting = np.mean([load_baseline(path, bundle).outputs for path in neutral_clips], axis=0)
    columns = OutputLayout(bundle.manifest).signal_columns
    speech = np.concatenate([measure_track(path, bundle).intensity for path in neutral_clips])
    peaks = dict(zip(bundle.manifest.aus, np.nanquantile(speech, _SPEECH_QUANTILE, axis=0).tolist(), strict=True))
    return build_bundle(
        {name: round(resting.item(columns[name]), 2) for name in EVIDENCE_SIGNALS},
        {au: round(max(peaks[au] - _SPEECH_MARGIN, 0.0), 2) for au in _SPEECH_AUS},
    )
