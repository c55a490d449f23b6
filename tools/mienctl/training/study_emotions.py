"""Training emotion and state DBNs on a study. Labels that it does not have keep their DBNs."""

import itertools
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from mien.bundle import Bundle
from mien.bundle.manifest import SignalSource
from mien.bundle.tables import encode_table
from mien.core.arrays import Array
from mien.core.labels import Label
from mien.emotions.classifier import NEUTRAL
from mien.emotions.dbn import EmotionTables, SignalEvidence
from mien.gestures.hmm import GestureTables
from mien.tracking.face_network import GRAPH_MEMBER
from mienctl.datasets.labelled_track import LabelledTrack
from mienctl.export.graph import Graph
from mienctl.study.extraction import has_face_network
from mienctl.study.replay import ActionUnitSeries, build_tracks
from mienctl.study.sessions import Session, find_trainable_labels
from mienctl.training.emotions import EvidenceSlices, extract_slices, get_evidence_scales
from mienctl.training.episodes import EpisodeDbns, fit_episode_dbns
from mienctl.training.heads.embedding import NetworkLayout, compute_embedding_scale
from mienctl.training.study_action_units import create_member_name

STUDY_SIGNAL_PREFIX = "evidence_study_"
_OWN_EVIDENCE_SCALE, _EVIDENCE_SCALE, _EMBEDDING_SCALE = 2.0, 0.7, 1.0
"""Relative to one level of an AU: the network's log probability of the DBN's own label, its other log probabilities,
and the whole embedding. A larger scale is a weaker penalty."""


def fit_study_emotions(
    bundle: Bundle, sessions: list[Session], all_series: list[ActionUnitSeries]
) -> tuple[Bundle, list[Label]]:
    """The new bundle, and the labels that had both positive and negative slices, and so were trained."""
    frame_labels = {*find_trainable_labels(sessions, "emotion"), *find_trainable_labels(sessions, "state")}
    # `neutral` has a DBN only where it competes for the labels of clips.
    labels = sorted({*_find_clip_labels(sessions), *frame_labels - {Label("emotion", NEUTRAL)}})
    if not labels:
        return bundle, []
    manifest = bundle.manifest
    signal_names = [
        name
        for name, source in manifest.signal_sources.items()
        if name.startswith("evidence_") and source.output[0] == GRAPH_MEMBER
    ]
    tracks = _generate_tracks(bundle, sessions, all_series, labels, signal_names)
    slices = extract_slices(
        tracks, [label.name for label in labels], bundle.get_table("gestures.msgpack", GestureTables), manifest.aus
    )
    is_trainable = (slices.labels == 0).any(0) & (slices.labels == 1).any(0)
    labels, slices = [*itertools.compress(labels, is_trainable)], slices._replace(labels=slices.labels[:, is_trainable])
    if not labels:
        return bundle, []
    signal_scales = _compute_signal_scales(slices.signals, signal_names, [label.name for label in labels])
    edges, level_values = get_evidence_scales(len(manifest.gestures), len(manifest.aus))
    dbns = fit_episode_dbns(slices, edges, level_values, signal_scales, len({session.person for session in sessions}))
    tables = dbns.tables
    if has_face_network(bundle):
        bundle, signal_evidence = _add_embedding_signals(bundle, dbns, slices, labels, signal_names)
        tables = replace(tables, signal_evidence=signal_evidence)
    clip_labels = [label for label in _find_clip_labels(sessions) if label in labels]
    return _merge_dbns(bundle, tables, labels, clip_labels), labels


def _compute_signal_scales(signals: Array, signal_names: list[str], label_names: list[str]) -> Array:
    """Shape (signals, labels). The columns of `signals` are `signal_names`, then the embedding."""
    scales = np.full((signals.shape[1], len(label_names)), _EVIDENCE_SCALE)
    for index, name in enumerate(label_names):
        if f"evidence_{name}" in signal_names:
            scales[signal_names.index(f"evidence_{name}"), index] = _OWN_EVIDENCE_SCALE
    if len(embeddings := signals[np.isfinite(signals).all(1), len(signal_names) :]):
        scales[len(signal_names) :] = _EMBEDDING_SCALE * compute_embedding_scale(embeddings)
    return scales


def _find_clip_labels(sessions: list[Session]) -> list[Label]:
    """Empty unless there are two or more, since each needs negative clips."""
    labels = {session.row.emotion for session in sessions if session.row.emotion and len(session.row_indices)}
    return sorted(labels) if len(labels) > 1 else []


def _generate_tracks(
    bundle: Bundle,
    sessions: list[Session],
    all_series: list[ActionUnitSeries],
    labels: list[Label],
    signal_names: list[str],
) -> Iterator[LabelledTrack]:
    """Their signals are `signal_names`, then the embedding. Codes by frame take precedence over the clip's label."""
    for session, series in zip(sessions, all_series, strict=True):
        clip_label, frame_count = session.row.emotion, len(session.recording.times)
        codes = {label: np.full(frame_count, float(label == clip_label)) for label in labels} if clip_label else {}
        codes |= {label: values for label, values in session.codes.present.items() if label in labels}
        if not codes or not len(session.row_indices):
            continue
        signals = series.signals[:, [*map(bundle.manifest.signals.index, signal_names)]]
        if has_face_network(bundle):
            outputs = session.recording.read_features(session.row_indices)[GRAPH_MEMBER]
            signals = np.hstack([signals, outputs[:, NetworkLayout.from_bundle(bundle).embedding]], dtype=np.float32)
        yield from build_tracks(
            session, series._replace(signals=signals), {label.name: values for label, values in codes.items()}
        )


def _add_embedding_signals(
    bundle: Bundle, dbns: EpisodeDbns, slices: EvidenceSlices, labels: list[Label], signal_names: list[str]
) -> tuple[Bundle, SignalEvidence]:
    """Exports each DBN's embedding weights as one new signal, which the person's baseline then corrects."""
    own_weights, embedding_weights = np.split(dbns.signal_weights, [len(signal_names)])
    own_means, embedding_mean = np.split(dbns.signal_means, [len(signal_names)])
    layout, graph, member = (
        NetworkLayout.from_bundle(bundle).embedding,
        Graph("evidence"),
        create_member_name(bundle, "evidence"),
    )
    embedding = graph.op("Slice", graph.input(GRAPH_MEMBER, [layout.stop]), [layout.start], [layout.stop])
    graph.output(
        "evidence", graph.op("MatMul", graph.op("Sub", embedding, embedding_mean), embedding_weights), [len(labels)]
    )
    expressive_columns = [label.name != NEUTRAL for label in labels]
    is_neutral = (slices.labels[:, expressive_columns] == 0).all(1) & np.isfinite(slices.signals).all(1)
    neutral_values = [None] * len(labels)
    if is_neutral.any():
        neutral_embedding = slices.signals[is_neutral, len(signal_names) :].mean(0)
        neutral_values = ((neutral_embedding - embedding_mean) @ embedding_weights).tolist()
    new_sources = {
        f"{STUDY_SIGNAL_PREFIX}{label.name}"[:64]: SignalSource((member, index), neutral_value)
        for index, (label, neutral_value) in enumerate(zip(labels, neutral_values, strict=True))
    }
    bundle = bundle.replace(
        {member: graph.serialize()},
        signals=[*dict.fromkeys([*bundle.manifest.signals, *new_sources])],
        signal_sources=bundle.manifest.signal_sources | new_sources,
    )
    weights, bias = np.vstack([own_weights, np.eye(len(labels))]), -own_means @ own_weights
    return bundle, SignalEvidence(
        [*signal_names, *new_sources], np.array([weights] * 2), np.array([bias] * 2), np.ones(len(labels))
    )


def _merge_dbns(bundle: Bundle, new: EmotionTables, labels: list[Label], clip_labels: list[Label]) -> Bundle:
    """`new` has the DBNs of `labels`. If there are `clip_labels`, only they compete for the label of a clip."""
    manifest, old = bundle.manifest, bundle.get_table("emotions.msgpack", EmotionTables)
    new_emotions, new_states = (
        [label.name for label in labels if label.kind == kind and label.name not in manifest.dbn_names]
        for kind in ("emotion", "state")
    )
    emotions, states = manifest.emotions + new_emotions, manifest.states + new_states
    order = [([label.name for label in labels] + manifest.dbn_names).index(name) for name in emotions + states]

    def merge_arrays(new_values: Array, old_values: Array) -> Array:
        return np.concatenate([new_values, old_values], -1)[..., order]

    signal_evidence = None
    if names := [
        *dict.fromkeys(name for own in (old, new) if own.signal_evidence for name in own.signal_evidence.names)
    ]:
        signal_evidence = SignalEvidence(
            names, *map(merge_arrays, _expand_signals(new, names), _expand_signals(old, names))
        )
    competitors = [label.name for label in clip_labels] or [
        manifest.dbn_names[i] for i in old.clip_labels
    ] + new_emotions
    tables = replace(
        old,
        log_ratios=merge_arrays(new.log_ratios, old.log_ratios),
        bias=merge_arrays(new.bias, old.bias),
        prior=merge_arrays(new.prior, old.prior),
        clip_labels=[*map((emotions + states).index, competitors)],
        neutral_below=0.0 if clip_labels else old.neutral_below,
        signal_evidence=signal_evidence,
    )
    return bundle.replace({"emotions.msgpack": encode_table(tables)}, emotions=emotions, states=states)


def _expand_signals(tables: EmotionTables, names: list[str]) -> tuple[Array, Array, Array]:
    """The arrays of the tables' SignalEvidence over `names`, with weight 0 for the signals that it does not use."""
    dbn_count, own = len(tables.prior), tables.signal_evidence
    weights = np.zeros((2, len(names), dbn_count))
    if not own:
        return weights, np.zeros((2, dbn_count)), np.ones(dbn_count)
    weights[:, [*map(names.index, own.names)]] = own.weights
    return weights, own.bias, own.table_scale
