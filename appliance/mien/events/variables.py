"""The names that settings and expressions use for labels and values."""

import math
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from mien.bundle import Manifest
from mien.core.geometry import Box, Pose
from mien.core.measurements import PRESENCE_INTENSITY, Shoulders
from mien.core.results import FaceResult
from mien.core.signals import LATERAL_SIGNALS, PUBLIC_SIGNALS

Evaluator = Callable[[FaceResult], float]
"""Returns NaN for unknown."""

_PROBABILITY_SIGNALS = ("attention", "eyes_visible", "mouth_visible")


class Variable(NamedTuple):
    name: str
    value: Evaluator
    probability: Evaluator | None = None
    """For a name that can be used as a condition without a comparison."""


def normalize_label_name(name: str) -> str:
    """Lower case, with _ for -, and two digits in an AU's number."""
    return re.sub(r"^au(\d)(?!\d)", r"au0\1", name.casefold().replace("-", "_"))


def suggest_label_name(name: str, known_names: Iterable[str]) -> str:
    """The end of an error message about the unknown `name`, or an empty string."""
    names_by_key = {normalize_label_name(known_name): known_name for known_name in known_names}
    matches = get_close_matches(normalize_label_name(name), names_by_key, 1)
    return f"; did you mean {names_by_key[matches[0]]}?" if matches else ""


def create_variables(manifest: Manifest) -> dict[str, Variable]:
    """The frames CSV's value columns, and each label without its kind, by normalized name."""
    variables = [
        *(_create_box_variable(index, name) for index, name in enumerate(Box._fields)),
        *(_create_field_variable("pose", index, name) for index, name in enumerate(Pose._fields)),
        *(_create_field_variable("shoulders", i, f"shoulder_{name}") for i, name in enumerate(Shoulders._fields)),
        Variable("size", lambda face: face.measurement.size),
        Variable("speaking", _get_speaking, _get_speaking),
        *(create_signal_variable(manifest, name) for name in (*PUBLIC_SIGNALS, *manifest.signals)),
        create_signal_variable(manifest, "attention")._replace(name="looking"),
    ]
    for index, (kind, name) in enumerate(manifest.labels):
        variables += _create_label_variables(index, kind, name, manifest.aus)
    return {normalize_label_name(variable.name): variable for variable in reversed(variables)}


def create_signal_variable(manifest: Manifest, name: str) -> Variable:
    index = manifest.signals.index(name) if name in manifest.signals else None

    def get_signal(face: FaceResult) -> float:
        signals = face.measurement.signals
        return math.nan if index is None or not len(signals) else signals.item(index)

    if name in LATERAL_SIGNALS:
        return Variable(name, get_signal, lambda face: get_signal(face) / PRESENCE_INTENSITY / 2)
    return Variable(name, get_signal, get_signal if name in _PROBABILITY_SIGNALS else None)


def _create_label_variables(index: int, kind: str, name: str, au_names: list[str]) -> list[Variable]:
    def get_probability(face: FaceResult) -> float:
        return float(face.probabilities[index])

    if kind != "au":
        return [Variable(alias, get_probability, get_probability) for alias in (name, f"{kind}_{name}")]
    au_index = au_names.index(name)
    return [
        Variable(name, lambda face: face.measurement.intensity.item(au_index), get_probability),
        Variable(f"{name}_on", lambda face: round(get_probability(face), 0), get_probability),
        Variable(f"probability_{name}", get_probability, get_probability),
    ]


def _create_box_variable(index: int, name: str) -> Variable:
    return Variable(name, lambda face: round(face.measurement.box[index], 1))


def _create_field_variable(attribute: str, index: int, name: str) -> Variable:
    return Variable(name, lambda face: getattr(face.measurement, attribute)[index])


def _get_speaking(face: FaceResult) -> float:
    return math.nan if face.measurement.speaking is None else float(face.measurement.speaking)
