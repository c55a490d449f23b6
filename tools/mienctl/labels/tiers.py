"""Deciding what an ELAN tier holds: one label, labels as its values, or no labels, as in a transcript."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from mien.bundle import Bundle
from mien.core.labels import Label
from mien.core.tabular import normalize_column_name
from mienctl.labels.names import (
    UNKNOWN_CODE,
    is_hidden_marker,
    parse_action_units,
    parse_grade,
    parse_kind,
    parse_label,
)

NON_LABEL_NAME = re.compile(
    r"(^|_)(transcri\w*|speech|speaker\w*|words?|utterances?|text|translations?|gloss\w*|comments?|notes?|remarks?"
    r"|descriptions?|trials?|items?|conditions?|stimul\w*|phases?|tasks?|blocks?)(_|\d|$)"
)
"""Matches the normalised name of a tier or category that describes the experiment or the speech, not the face."""
_AU_IN_NAME = re.compile(
    r"(?<![a-z])(?:au|action[ _]?unit)[ _-]*\d{1,2}[a-e]?[lr]?(?![a-z\d])(?:\s*\+\s*(?:au)?\d{1,2})*"
)
_AU_TIER_WORDS = re.compile(
    r"(^|_)(facs|aus?|action_?units?|facial_actions?|(upper|lower)_face|cod(es?|ing)|labels?)(_|$)"
)
_AU_DESCRIPTORS = re.compile(r"(^|_)(l|r|left|right|intensity|int|level|grade|presence|present|on|facs)(?=_|$)")
_UNAMBIGUOUS_AU = re.compile(r"AU ?\d{1,2}[A-E]?( ?\+ ?(AU ?)?\d{1,2}[A-E]?)*")
_MIN_LABEL_FRACTION = 0.75


class TierMeaning(NamedTuple):
    label_text: str = ""
    """The label of a tier that stands for one; its values are then grades."""
    kind: str | None = None
    label_values: frozenset[str] = frozenset()
    """The values that are labels, in a tier that holds labels as its values."""
    qualifier: str = ""
    """The rest of the tier's name, such as P1 in AU12_P1, normalised."""


def classify_tier(tier_name: str, values: Sequence[str]) -> TierMeaning:
    """`tier_name` is without its @participant suffix. `values` are the texts of all its annotations."""
    key, texts = normalize_column_name(tier_name), [value for value in values if value]
    if NON_LABEL_NAME.search(key) and not parse_kind(key.partition("_")[0]):
        return TierMeaning()
    # AU01 and Joy may also name a speaker.
    is_speech = 2 * sum(_is_sentence(text) for text in texts) > len(texts)
    if not is_speech and (match := _AU_IN_NAME.search(tier_name.lower())):
        rest = normalize_column_name(match.string.replace(match[0], " "))
        return TierMeaning(match[0], qualifier=_AU_DESCRIPTORS.sub("", rest).strip("_"))
    if parse_action_units(tier_name):
        # 12, T1 and U22 are also common names of speakers.
        has_codes = all(map(_is_grade_or_au, texts)) and (bool(texts) or tier_name[0].isdecimal())
        return TierMeaning(tier_name) if has_codes else TierMeaning()
    if kind := parse_kind(tier_name):
        return TierMeaning("", kind, frozenset(texts))
    if _is_known_label(tier_name):
        return TierMeaning(tier_name) if "_" in key or not is_speech else TierMeaning()
    if texts and all(normalize_column_name(text) == key for text in texts):
        return TierMeaning(tier_name)
    if _AU_TIER_WORDS.search(key) and not is_speech:
        label_values = frozenset(text for text in texts if parse_action_units(text) or _is_known_label(text))
        return TierMeaning("", None, label_values, _AU_TIER_WORDS.sub("_", _AU_TIER_WORDS.sub("_", key)).strip("_"))
    return TierMeaning("", None, _select_label_values(texts))


def _select_label_values(texts: list[str]) -> frozenset[str]:
    """In a tier with any other name, words and digits count only if the tier is evidently one of labels."""
    distinct = set(texts)
    labels = {text for text in distinct if _is_known_label(text) or _is_au_code(text)}
    has_evidence = any(not text.isdecimal() and text != "?" for text in labels)
    if has_evidence and sum(text in labels for text in texts) >= _MIN_LABEL_FRACTION * len(texts):
        has_au_evidence = any(not text.isdecimal() and parse_action_units(text) for text in labels)
        return frozenset(text for text in labels if has_au_evidence or not text.isdecimal())
    return frozenset(filter(_UNAMBIGUOUS_AU.fullmatch, distinct))


def _is_sentence(text: str) -> bool:
    return (len(text.split()) > 3 or text.endswith((".", "!"))) and not _UNAMBIGUOUS_AU.match(text) and "+" not in text


def _is_au_code(text: str) -> bool:
    """Excludes a number that is followed by words, as in "12 apples"."""
    has_words = re.search(r"[a-z]{3}", text.lower()) and not text.lower().startswith(("au", "action"))
    return bool(parse_action_units(text)) and not has_words


def _is_grade_or_au(text: str) -> bool:
    markers = (str(UNKNOWN_CODE), "x", "present", "on")
    return parse_grade(text) >= 0 or is_hidden_marker(text) or text.lower() in markers or _is_au_code(text)


def _is_known_label(text: str) -> bool:
    """Whether the text is a built-in label, has a prefix such as gesture_, or marks a span as uncoded or coded."""
    try:
        label = parse_label(text)
    except ValueError:
        return False
    return (
        label.kind != "gesture" or label in _get_default_labels() or normalize_column_name(text).startswith("gesture_")
    )


@functools.cache
def _get_default_labels() -> set[Label]:
    return {Label("gesture", name) for name in Bundle.load().manifest.gestures}
