"""Training a bundle on a lab's coded recordings."""

from typing import NamedTuple

from mien.bundle import Bundle
from mien.core.errors import MienError
from mien.core.labels import Label
from mien.outputs.provenance import Provenance
from mienctl.labels.names import parse_action_units
from mienctl.study.folds import make_folds
from mienctl.study.replay import replay_action_units
from mienctl.study.sessions import Session, find_trainable_labels, has_temporal_labels
from mienctl.training.heads.fitting import HEAD_KINDS
from mienctl.training.study_action_units import fit_study_action_units
from mienctl.training.study_emotions import fit_study_emotions
from mienctl.training.study_gestures import extend_dbn_evidence, fit_study_gestures

PROVENANCE_MEMBER = "provenance.json"
_TUNING_FOLD_COUNT = 6
_MIN_MIEN_VERSION = "0.3.0"


class TrainingOptions(NamedTuple):
    head_kinds: dict[str, str]
    """The kind of head by AU name; under "" for all other AUs."""
    seed: int


def parse_head_kinds(arguments: list[str]) -> dict[str, str]:
    """From the values of --head KIND and --head AU12=KIND."""
    kinds = {"": "network"}
    for argument in arguments:
        au, _, kind = argument.rpartition("=")
        units = parse_action_units(au)
        if kind not in HEAD_KINDS or (au and not units):
            raise MienError(f"--head {argument}: give KIND or AU=KIND, where KIND is one of {', '.join(HEAD_KINDS)}")
        kinds |= dict.fromkeys([label.name for label, _ in units] or [""], kind)
    return kinds


def fit_study(
    base: Bundle, train: list[Session], tune: list[Session], options: TrainingOptions, *, refit: bool = False
) -> tuple[Bundle, list[Label]]:
    """The new bundle, and the labels that were trained.

    The temporal models have no hyperparameters, so they are fitted on `train` and `tune` together. With `refit`,
    so are the AU heads that keep their calibration.
    """
    bundle = fit_study_action_units(base, train, tune, options.head_kinds, options.seed, refit=refit)
    sessions = train + tune if has_temporal_labels(train + tune) else []
    all_au_series = [replay_action_units(session, bundle, base) for session in sessions]
    gestures = find_trainable_labels(sessions, "gesture")
    bundle = extend_dbn_evidence(fit_study_gestures(bundle, sessions, all_au_series, gestures), base)
    bundle, dbn_labels = fit_study_emotions(bundle, sessions, all_au_series)
    return bundle, find_trainable_labels(train, "au") + gestures + dbn_labels


def train_bundle(
    base: Bundle, sessions: list[Session], options: TrainingOptions, provenance: Provenance
) -> tuple[Bundle, list[Label]]:
    """Fits on all sessions. Returns the bundle, and the labels that were trained."""
    bundle, labels = fit_study(base, *split_tuning_set(sessions, options.seed), options, refit=True)
    person_count = len({session.person for session in sessions})
    credits = [*base.manifest.credits, f"Retrained on {len(sessions)} recordings of {person_count} people"]
    return bundle.replace(
        {PROVENANCE_MEMBER: provenance.to_json().encode()}, credits=credits, needs_mien=_MIN_MIEN_VERSION
    ), labels


def split_tuning_set(sessions: list[Session], seed: int) -> tuple[list[Session], list[Session]]:
    """Training and tuning sessions. The latter are empty if holding out any fold leaves an AU without examples."""
    trainable_aus = find_trainable_labels(sessions, "au")
    for tuning_people in make_folds(sessions, _TUNING_FOLD_COUNT, seed):
        train = [session for session in sessions if session.person not in tuning_people]
        if train and find_trainable_labels(train, "au") == trainable_aus:
            return train, [session for session in sessions if session.person in tuning_people]
    return sessions, []
