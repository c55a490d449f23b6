"""From a file's intervals to one person's labelled spans."""

import math
from collections import Counter
from typing import NamedTuple

from mien.core.errors import MienError, log_error
from mien.core.labels import Label
from mien.core.tabular import normalize_column_name
from mien.intervals.selection import select_observation
from mien.intervals.types import Interval, IntervalFile, Observation, Tier
from mienctl.labels.coding import IntervalCoding, Span
from mienctl.labels.names import (
    CODED,
    HIDDEN,
    UNKNOWN_CODE,
    is_hidden_marker,
    parse_action_units,
    parse_grade,
    parse_kind,
    parse_label,
)
from mienctl.labels.participants import RecordingSelector, get_participant_key, select_participant
from mienctl.labels.tiers import NON_LABEL_NAME, TierMeaning, classify_tier


class _CodeGroup(NamedTuple):
    """The codes of one tier, or of one row of a table."""

    participant: str
    qualifier: str
    spans: list[Span]
    declared: set[Label]

    @property
    def labels(self) -> set[Label]:
        return self.declared | {span.label for span in self.spans}


def create_interval_coding(file: IntervalFile, selector: RecordingSelector) -> IntervalCoding:
    """Logs the tiers and categories that were ignored, and a file that yields no interval."""
    observation = select_observation(file, selector.video, selector.observation)
    groups, ignored = (_convert_tiers if observation.is_tiered else _convert_rows)(file.name, observation)
    has_other_codes = bool(groups or ignored)
    groups = _select_person(file.name, [group for group in groups if group.labels], groups, selector)
    spans = [span for group in groups for span in group.spans]
    if ignored:
        log_error(
            f"{file.name}: ignored, as not labels: {', '.join(ignored[:10])}{', ...' * (len(ignored) > 10)}; "
            "name a tier as its label (AU12, gesture_wave), or AU, gesture, emotion or state if its values are labels"
        )
    if not spans:
        log_error(f"{file.name}: has no interval for {selector.subject or selector.person}")
    declared = {label for group in groups for label in group.declared} - {HIDDEN, CODED}
    # A file that has only other people's codes, or none that were recognised, is no evidence of absence.
    is_exhaustive = bool(spans) or not (observation.is_tiered or has_other_codes)
    return IntervalCoding(file.name, spans, declared, observation.is_in_frames, is_exhaustive)


def _create_spans(
    file_name: str, interval: Interval, name: str, values: tuple[str, ...], kind: str | None
) -> list[Span]:
    """`values` may grade an AU or mark it as unknown. Only the first may be a number: others could be anything."""
    first_value = values[0] if values else ""
    is_unknown = first_value == str(UNKNOWN_CODE) or any(map(is_hidden_marker, values))
    if units := parse_action_units(name):
        grades = [parse_grade(value) for value in (first_value, *filter(str.isalpha, values[1:]))]
        value_grades = dict(parse_action_units(first_value))
        return [
            Span(
                label,
                interval.start,
                interval.end,
                next((x for x in (own_grade, *grades, value_grades.get(label, math.nan)) if x >= 0), math.nan),
                is_unknown,
            )
            for label, own_grade in units
            if label.name != "AU00"  # FACS's code for a neutral face
        ]
    try:
        label = parse_label(name, kind)
    except ValueError as error:
        location = f", line {interval.line_number}" if interval.line_number else f", tier {interval.name}"
        raise MienError(f"{file_name}{location}: {error}") from error
    return [] if first_value == "0" else [Span(label, interval.start, interval.end, is_unknown=is_unknown)]


def _convert_rows(file_name: str, observation: Observation) -> tuple[list[_CodeGroup], list[str]]:
    """Also returns descriptions of what was ignored."""
    groups, ignored = [], dict[str, None]()
    for interval in observation.intervals:
        name, values, kind = interval.name, interval.values, parse_kind(interval.category)
        if NON_LABEL_NAME.search(normalize_column_name(interval.category)):
            ignored[f"category {interval.category!r}"] = None
            continue
        if (
            values
            and values[0] not in ("", "None")
            and (parse_kind(name) or normalize_column_name(name) in ("au", "facs"))
        ):
            name, values, kind = values[0], values[1:], parse_kind(name)  # the modifier is the label
        spans = _create_spans(file_name, interval, name, values, kind)
        groups.append(_CodeGroup(get_participant_key(interval.participant), "", spans, set()))
    return groups, [*ignored]


def _convert_tiers(file_name: str, observation: Observation) -> tuple[list[_CodeGroup], list[str]]:
    """Also returns descriptions of what was ignored."""
    tiers: dict[Tier, list[Interval]] = {tier: [] for tier in observation.declared_tiers}
    for interval in observation.intervals:
        tiers.setdefault(Tier(interval.name, interval.participant), []).append(interval)
    groups, ignored = [], []
    for tier, intervals in tiers.items():
        name, _, suffix = tier.name.partition("@")  # by convention, the participant
        meaning = classify_tier(name, [interval.values[0] for interval in intervals])
        spans = [span for interval in intervals for span in _convert_annotation(file_name, interval, meaning)]
        declared = set()
        if meaning.label_text and tier in observation.declared_tiers:
            declared = {label for label, _ in parse_action_units(meaning.label_text)} or {
                parse_label(meaning.label_text)
            }
        groups.append(_CodeGroup(get_participant_key(tier.participant or suffix), meaning.qualifier, spans, declared))
        ignored_count = sum(interval.values[0] not in meaning.label_values for interval in intervals)
        if ignored_count and not meaning.label_text:
            part = f"{ignored_count} of {len(intervals)} annotations in " if meaning.label_values else ""
            ignored.append(f"{part}tier {tier.name!r}")
    return groups, ignored


def _convert_annotation(file_name: str, interval: Interval, meaning: TierMeaning) -> list[Span]:
    if meaning.label_text:
        return _create_spans(file_name, interval, meaning.label_text, interval.values, None)
    if interval.values[0] in meaning.label_values:
        return _create_spans(file_name, interval, interval.values[0], (), meaning.kind)
    return []


def _select_person(
    file_name: str, groups: list[_CodeGroup], all_groups: list[_CodeGroup], selector: RecordingSelector
) -> list[_CodeGroup]:
    """Selects by participant, then by the qualifiers in tier names that denote a person or a coder."""
    qualifiers = {get_participant_key(group.qualifier) for group in groups}
    is_qualifier_selected = bool(selector.subject) and selector.participant_key in qualifiers
    participants = select_participant(
        file_name,
        ((group.participant, label) for group in groups for label in group.labels),
        {group.participant for group in all_groups},
        selector._replace(subject="") if is_qualifier_selected else selector,
    )
    groups = [group for group in groups if group.participant in participants]
    qualifier_counts = Counter(label for _, label in {(g.qualifier, label) for g in groups for label in g.labels})

    def get_owner(group: _CodeGroup) -> str:
        """A qualifier such as "lip corner puller" only describes the AU."""
        key = get_participant_key(group.qualifier)
        is_owner = key in selector.study_people or key == selector.participant_key or any(map(str.isdecimal, key))
        is_repeated = any(qualifier_counts[label] > 1 for label in group.labels - {HIDDEN, CODED})
        return key if is_owner or is_repeated else ""

    owners = [*map(get_owner, groups)]
    selected = select_participant(
        file_name,
        ((owner, label) for owner, group in zip(owners, groups, strict=True) for label in group.labels),
        set(owners),
        selector if is_qualifier_selected else selector._replace(subject=""),
    )
    return [group for owner, group in zip(owners, groups, strict=True) if owner in selected]
