"""Training AU heads on a study."""

import functools
import itertools

import numpy as np
from msgspec.structs import replace

from mien.bundle import Bundle
from mien.bundle.manifest import ActionUnit
from mien.core.arrays import Array
from mien.core.labels import Label
from mien.measurement.neutral_shape import NeutralShapeModel
from mien.tracking.face_network import GRAPH_MEMBER
from mienctl.export.descriptors import export_descriptors
from mienctl.study.extraction import has_face_network
from mienctl.study.sessions import Session, find_graded_aus, find_trainable_labels
from mienctl.training.heads.base import sample_balanced_rows
from mienctl.training.heads.embedding import NetworkLayout, fit_embedding_head, select_strengths
from mienctl.training.heads.fitting import (
    HEAD_KINDS,
    CalibratedHead,
    add_descriptor,
    calibrate_head,
    fit_head,
    refit_head,
)
from mienctl.training.samples import SampleTable, concatenate_samples

_MAX_TRAINING_FRAMES, _MAX_TUNING_FRAMES = 20_000, 5000
_REST_CEILING = 1.0


def create_member_name(bundle: Bundle, kind: str) -> str:
    """A name for a new graph, which the bundle does not have."""
    return next(name for number in itertools.count() if (name := f"study-{number}-{kind}.onnx") not in bundle.files)


def fit_study_action_units(
    base: Bundle, train: list[Session], tune: list[Session], kinds: dict[str, str], seed: int, *, refit: bool
) -> Bundle:
    """`kinds` has the kind of head by AU name, and under "" for the others. `tune` may be empty.

    With `refit`, a `network` head is fitted again on `train` and `tune` together.
    """
    graded_aus, trainable_aus = find_graded_aus(train), find_trainable_labels(train, "au")
    units, files = {unit.name: unit for unit in base.manifest.action_units}, {}
    for kind in HEAD_KINDS:
        if not (labels := [label for label in trainable_aus if kinds.get(label.name, kinds[""]) == kind]):
            continue
        member = create_member_name(base, kind)
        head = _fit_head(base, kind, _FrameSampler(base, labels, graded_aus, seed), train, tune, seed, refit)
        files[member] = head.serialize_graph()
        files |= {} if GRAPH_MEMBER in head.fitted.inputs else export_descriptors()
        for index, label in enumerate(labels):
            # The codes already define what counts during speech and at rest, so the logit gets no correction.
            intensity = (member, index) if label in graded_aus else None
            unit = ActionUnit(label.name, (member, len(labels) + index), intensity, 0.0, _REST_CEILING)
            if (previous := units.get(label.name)) and intensity:
                unit = replace(unit, smoothing=previous.smoothing, min_width=previous.min_width)
            elif previous:
                unit = replace(previous, presence=unit.presence, slope=0.0, lasting=0.0)
            units[label.name] = unit
    return base.replace(files, action_units=sorted(units.values(), key=lambda unit: unit.name)) if files else base


class _FrameSampler:
    """Draws labelled frames from sessions, and reads their features from the cache."""

    def __init__(self, base: Bundle, labels: list[Label], graded_aus: set[Label], seed: int) -> None:
        self.labels, self._base, self._graded_aus, self._rng = labels, base, graded_aus, np.random.default_rng(seed)

    def sample_frames(self, descriptor: str, sessions: list[Session], max_count: int, *, balance: bool) -> SampleTable:
        """With `balance`, every AU gets a share of positive frames, however rare it is."""
        present = np.concatenate([self._get_codes(s, s.codes.present, {*self.labels}) for s in sessions])
        coded_rows = self._rng.permutation(np.flatnonzero(np.isfinite(present).any(1)))
        quota = max_count // (3 * len(self.labels))
        balanced_rows = [sample_balanced_rows(column, quota, self._rng) for column in present.T] if balance else []
        is_selected = np.zeros(len(present), bool)
        is_selected[np.concatenate([*balanced_rows, coded_rows[: max_count - sum(map(len, balanced_rows))]])] = True
        boundaries = np.cumsum([len(session.row_indices) for session in sessions])[:-1]
        tables = [
            self._read_features(descriptor, session, mask)
            | {
                "present": own_present[mask],
                "levels": self._get_codes(session, session.codes.levels, self._graded_aus)[mask],
                "person": np.full(mask.sum(), session.person),
            }
            for session, mask, own_present in zip(
                sessions, np.split(is_selected, boundaries), np.split(present, boundaries), strict=True
            )
            if mask.any()
        ]
        return concatenate_samples(tables) if tables else {"present": np.zeros((0, len(self.labels)))}

    def _read_features(self, descriptor: str, session: Session, mask: Array) -> SampleTable:
        features = session.recording.read_features(session.row_indices[mask])
        if descriptor == GRAPH_MEMBER:
            return {descriptor: features[descriptor].copy()}
        features = add_descriptor(features, descriptor, self._base.get_table("neutral.msgpack", NeutralShapeModel))
        return {descriptor: features[descriptor], "shape": features["shape"].copy()}

    def _get_codes(self, session: Session, codes: dict[Label, Array], included_labels: set[Label]) -> Array:
        """Shape (tracked frames, labels)."""
        unknown = np.full(len(session.recording.times), np.nan)
        columns = [codes.get(label, unknown) if label in included_labels else unknown for label in self.labels]
        return np.array(columns, np.float32).T[session.frames]


def _fit_head(
    base: Bundle, kind: str, sampler: _FrameSampler, train: list[Session], tune: list[Session], seed: int, refit: bool
) -> CalibratedHead:
    uses_embedding, aus = kind == "network" and has_face_network(base), [label.name for label in sampler.labels]
    sample_frames = functools.partial(sampler.sample_frames, GRAPH_MEMBER if uses_embedding else HEAD_KINDS[kind][0])
    training = sample_frames(train, _MAX_TRAINING_FRAMES, balance=True)
    # Calibration needs the AUs at their true rates, so these frames are not balanced.
    tuning = sample_frames(tune or train, _MAX_TUNING_FRAMES, balance=False)
    tuning = tuning if len(tuning["present"]) else training
    if not uses_embedding:
        head = fit_head(kind, training, tuning, aus, seed)
        if refit and tune and kind == "network":
            del training
            head = refit_head(
                head, kind, sample_frames(train + tune, _MAX_TRAINING_FRAMES, balance=True), tuning, aus, seed
            )
        return head
    layout = NetworkLayout.from_bundle(base)
    strengths = select_strengths(layout, training, tuning if tune else None, aus)
    head = calibrate_head(fit_embedding_head(layout, training, aus, strengths), training, tuning)
    if refit and tune:
        training = sample_frames(train + tune, _MAX_TRAINING_FRAMES, balance=True)
        head = CalibratedHead(fit_embedding_head(layout, training, aus, strengths), head.scale, head.shift)
    return head
