"""The default bundle's emotion and state DBNs.

The tables for AUs and gestures are fitted on CREMA-D's clips and on simulated episodes, which supply surprise,
relief, the states and silence. The weights of the face network's evidence are fitted on the real clips alone.
"""

from pathlib import Path

import msgspec
import numpy as np

from mien.bundle import Bundle
from mien.emotions.dbn import EmotionTables
from mien.emotions.evidence import SPEED_EVIDENCE
from mien.gestures.hmm import GestureTables
from mien.measurement.action_units import ActionUnitModel
from mienctl.datasets import crema
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.export.face_network import AUS
from mienctl.synthesis.behaviour import EMOTIONS, STATES, AuPattern, SequenceGenerator
from mienctl.training.default_face_model import EVIDENCE_SIGNALS
from mienctl.training.emotions import EvidenceSlices, extract_slices, fit_emotions, get_evidence_scales
from mienctl.training.real_tracks import measure_track
from mienctl.training.signal_evidence import fit_signal_evidence
from mienctl.training.simulation import NoiseModel, get_au_columns, simulate_measurements

_CLIP_STRIDE = 5
"""Clips are sorted by actor, sentence and one of six emotions, so this stride covers all of them evenly."""
_EPISODES_PER_LABEL, _NEUTRAL_EPISODE_COUNT = 80, 400


def measure_real_tracks(bundle: Bundle, clips: list[crema.CremaClip], speech_clips: list[Path]) -> list[LabelledTrack]:
    """A clip is a positive of the emotion that was played. Only neutral clips are negatives of the states."""
    neutral_labels = dict.fromkeys(EMOTIONS + STATES, 0.0)
    tracks = [measure_track(path, bundle, neutral_labels) for path in speech_clips]
    for clip in clips[::_CLIP_STRIDE]:
        labels = neutral_labels if clip.emotion == "neutral" else {e: float(e == clip.emotion) for e in EMOTIONS}
        tracks.append(measure_track(clip.path, bundle, labels))
    return tracks


def fit_default_emotions(
    bundle: Bundle,
    gestures: GestureTables,
    real_tracks: list[LabelledTrack],
    patterns: dict[str, list[list[AuPattern]]],
    rng: np.random.Generator,
) -> EmotionTables:
    model, names, manifest = bundle.get_shared(ActionUnitModel), EMOTIONS + STATES, bundle.manifest
    neutral_tracks = [track for track in real_tracks if STATES[0] in track.labels]
    noise = NoiseModel.estimate([track.intensity[:, [*map(model.aus.index, AUS)]] for track in neutral_tracks])
    generator, au_columns = SequenceGenerator(AUS, patterns, rng), get_au_columns(model.aus)
    episodes = map(generator.generate_emotion_episode, [*names * _EPISODES_PER_LABEL, *[None] * _NEUTRAL_EPISODE_COUNT])
    simulated_tracks = [simulate_measurements(episode, au_columns, model, noise, rng) for episode in episodes]
    real = extract_slices(real_tracks, names, gestures, model.aus)
    simulated = extract_slices(simulated_tracks, names, gestures, model.aus)
    # Neither CREMA-D's crops nor the simulation move the head as people do, so the speeds are left out.
    edges = get_evidence_scales(len(gestures.quantisers), len(au_columns))[0][: -len(SPEED_EVIDENCE)]
    slices = EvidenceSlices(
        *map(np.concatenate, zip(real._replace(signals=real.signals[:, :0]), simulated, strict=True))
    )
    tables = fit_emotions(slices._replace(levels=slices.levels[:, : len(edges)]), edges)
    tables = msgspec.structs.replace(tables, clip_labels=[*range(len(EMOTIONS))])
    signal_columns = [*map(manifest.signals.index, EVIDENCE_SIGNALS)]
    return fit_signal_evidence(tables, real._replace(signals=real.signals[:, signal_columns]))
