"""The rule of each label: the defaults of its kind and its bundle, overridden by the user's settings."""

from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle
from mien.core.errors import MienError
from mien.core.event_settings import DEFAULT_EVENT_SETTINGS, EventRule, EventSettings
from mien.core.labels import Label
from mien.events.variables import (
    Evaluator,
    create_signal_variable,
    create_variables,
    normalize_label_name,
    suggest_label_name,
)
from mien.gestures.hmm import GestureTables

PRESENCE = Label("face", "present")
ATTENTION = Label("attention", "looking")
_END_THRESHOLD_RATIO = 3
"""An event ends below its start threshold divided by this value."""


class LabelRule(NamedTuple):
    """Durations are in seconds."""

    threshold: float
    min_duration: float
    release_duration: float
    """How long the probability must stay below the end threshold, or unknown, before the end."""
    speech_min_duration: float = 0.0
    """Replaces `min_duration` while the person speaks, if longer."""
    cooldown: float = 0.0
    enabled: bool = True

    def get_min_duration(self, is_speaking: bool) -> float:
        return max(self.min_duration, self.speech_min_duration) if is_speaking else self.min_duration


_KIND_RULES = {
    "gesture": LabelRule(0.6, 0.0, 0.25),
    "emotion": LabelRule(0.6, 0.15, 0.5, speech_min_duration=0.8),
    "state": LabelRule(0.6, 0.4, 0.5, speech_min_duration=1.0),
    "attention": LabelRule(0.6, 0.25, 0.5),
    "zone": LabelRule(0.6, 0.15, 0.5),
    "expression": LabelRule(0.6, 0.09, 0.5),
    "face": LabelRule(0.6, 0.0, 0.0),
}
_AU_MIN_DURATION = 1.5
"""In time constants of the AU's smoothing filter."""
_AU_RELEASE_DURATION = 0.24
_BLINK_TIME_CONSTANT = 0.02
"""An AU with at most this time constant starts and ends at once."""


class EventRules:
    """Raises MienError, with a line for each fault, if `settings` do not fit `bundle`."""

    def __init__(self, bundle: Bundle, settings: EventSettings = DEFAULT_EVENT_SETTINGS) -> None:
        manifest, self.settings = bundle.manifest, settings
        self.labels = manifest.labels.add_kinds(
            {
                ATTENTION.kind: [ATTENTION.name],
                "zone": [*settings.zones],
                "expression": [*settings.expressions],
                PRESENCE.kind: [PRESENCE.name],
            }
        )
        self.get_attention = create_signal_variable(manifest, "attention").value
        self.label_rules = self._create_default_rules(bundle)
        """In the order of `labels`."""
        faults = [
            f"zones.{name}: must be [left, top, right, bottom] with left < right and top < bottom"
            for name, (left, top, right, bottom) in settings.zones.items()
            if not (left < right and top < bottom)
        ]
        self.expressions = _compile_expressions(bundle, settings, faults)
        for name, override in settings.events.items():
            self._apply_override(name, override, faults)
        if faults:
            raise MienError("\n".join(faults))
        self.start_thresholds = np.array([rule.threshold if rule.enabled else np.inf for rule in self.label_rules])
        self.end_thresholds = np.array([round(rule.threshold / _END_THRESHOLD_RATIO, 6) for rule in self.label_rules])

    def _create_default_rules(self, bundle: Bundle) -> list[LabelRule]:
        rules = {}
        for au in bundle.manifest.action_units:
            durations = round(_AU_MIN_DURATION * au.smoothing, 3), _AU_RELEASE_DURATION
            rules["au", au.name] = LabelRule(0.6, *(durations if au.smoothing > _BLINK_TIME_CONSTANT else (0.0, 0.0)))
        definitions = bundle.get_table("gestures.msgpack", GestureTables).quantisers
        for name, definition in zip(bundle.manifest.gestures, definitions, strict=True):
            rules["gesture", name] = _KIND_RULES["gesture"]._replace(
                min_duration=definition.min_duration, speech_min_duration=definition.speech_min_duration
            )
        return [rules.get(label) or _KIND_RULES[label.kind] for label in self.labels]

    def _apply_override(self, name: str, override: EventRule, faults: list[str]) -> None:
        """`name` selects the labels of that name in all kinds; `<kind>_<name>` selects one."""
        key = normalize_label_name(name)
        indices = [
            index
            for index, label in enumerate(self.labels)
            if key in (normalize_label_name(label.name), normalize_label_name(f"{label.kind}_{label.name}"))
        ]
        if not indices:
            suggestion = suggest_label_name(name, [label.name for label in self.labels])
            faults.append(f"events.{name}: unknown label {name!r}{suggestion}")
        changes = {
            field: value for field in override.__struct_fields__ if (value := getattr(override, field)) is not None
        }
        if override.min_duration is not None:
            changes["speech_min_duration"] = 0.0
        for index in indices:
            self.label_rules[index] = self.label_rules[index]._replace(**changes)


def _compile_expressions(bundle: Bundle, settings: EventSettings, faults: list[str]) -> list[Evaluator]:
    if not settings.expressions:
        return []
    from mien.events.expression_parser import compile_expression  # the parser library is slow to import

    variables, evaluators = create_variables(bundle.manifest), []
    for name, text in settings.expressions.items():
        try:
            evaluators.append(compile_expression(text, variables))
        except MienError as error:
            faults.append(f"expressions.{name}: {error}")
    return evaluators
