"""Training gesture HMMs on a study. Gestures that it does not label keep their tables."""

import numpy as np
from msgspec.structs import replace

from mien.bundle import Bundle
from mien.bundle.tables import encode_table
from mien.core.labels import Label
from mien.emotions.dbn import EmotionTables
from mien.emotions.evidence import get_evidence_labels
from mien.gestures.hmm import GestureTables
from mienctl.study.replay import ActionUnitSeries, build_tracks
from mienctl.study.sessions import Session
from mienctl.training.emotions import get_evidence_scales
from mienctl.training.gestures import fit_gestures


def fit_study_gestures(
    bundle: Bundle, sessions: list[Session], all_series: list[ActionUnitSeries], labels: list[Label]
) -> Bundle:
    if not labels:
        return bundle
    manifest, names = bundle.manifest, [label.name for label in labels]
    tracks = [
        track
        for session, series in zip(sessions, all_series, strict=True)
        if (codes := {label.name: values for label, values in session.codes.present.items() if label in labels})
        for track in build_tracks(session, series, codes)
    ]
    old = bundle.get_table("gestures.msgpack", GestureTables)
    new = fit_gestures(tracks, names, dict(zip(manifest.gestures, old.quantisers, strict=True)), manifest.aus)
    gestures = list(dict.fromkeys(manifest.gestures + names))
    order = [(names + manifest.gestures).index(name) for name in gestures]
    tables = GestureTables(
        [(new.quantisers + old.quantisers)[index] for index in order],
        np.concatenate([new.transitions, old.transitions])[order],
        np.concatenate([new.emissions, old.emissions])[order],
    )
    return bundle.replace({"gestures.msgpack": encode_table(tables)}, gestures=gestures)


def extend_dbn_evidence(bundle: Bundle, base: Bundle) -> Bundle:
    """`bundle` with the DBNs of `base`, in which its new AUs and gestures have weight 0."""
    manifest, tables = bundle.manifest, base.get_table("emotions.msgpack", EmotionTables)
    base_labels = get_evidence_labels(base.manifest)
    order = [base_labels.get_index(*label) if label in base_labels else -1 for label in get_evidence_labels(manifest)]
    log_ratios = np.pad(tables.log_ratios, ((0, 0), (0, 1), (0, 0), (0, 0)))[:, order]
    edges, _ = get_evidence_scales(len(manifest.gestures), len(manifest.aus))
    return bundle.replace({"emotions.msgpack": encode_table(replace(tables, edges=edges, log_ratios=log_ratios))})
