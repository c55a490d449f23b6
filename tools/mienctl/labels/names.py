"""Parsing a coder's text into labels: AU12, au 12, 12, 12B, 1+2, nod, Happy."""

import math
import re

from mien.core.labels import Label
from mien.core.tabular import normalize_column_name
from mien.emotions.classifier import NEUTRAL
from mienctl.synthesis.behaviour import EMOTIONS, STATES

B_LEVEL = 2
UNKNOWN_CODE = 9
_AU_PATTERN = re.compile(
    r"(?:(?:au|action[ _]?unit)[ _-]*)?[lrtbu]?(\d{1,2})(?:[ _-]?([a-e]))?(?:[ _]?[lr])?(?:[ _:(-]+[a-z]{3}.*)?"
)
_SYNONYMS = {
    "anger": "angry ang",
    "fear": "fearful afraid scared fea",
    "joy": "happy happiness joyful hap",
    "relief": "relieved",
    "sadness": "sad",
    "surprise": "surprised",
    "disgust": "disgusted dis",
    NEUTRAL: "neu",
    "nod": "head_nod nodding",
    "shake": "head_shake shaking",
}
_CANONICAL_NAMES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}
_KNOWN_KINDS = dict.fromkeys([*EMOTIONS, NEUTRAL, "contempt", "calm"], "emotion") | dict.fromkeys(STATES, "state")
_KIND_WORDS = {"gesture": "gesture", "emotion": "emotion", "state": "state", "mental_state": "state"}
_HIDDEN_MARKERS = frozenset(
    "uncoded not_coded uncodable unscorable occluded occlusion unknown not_visible out_of_view out_of_frame".split()
)


HIDDEN, CODED = Label("span", "hidden"), Label("span", "coded")
"""Pseudo-labels: spans that are excluded, and the only spans that are included."""


def parse_grade(text: str) -> float:
    """A to E, or 0 to 5, as a number. NaN for anything else."""
    word = text.strip().lower()
    if len(word) == 1 and word in "abcde":
        return "abcde".index(word) + 1.0
    return float(word.replace(",", ".")) if re.fullmatch(r"[0-4]([.,]\d+)?|5([.,]0+)?", word) else math.nan


def parse_kind(word: str) -> str | None:
    """The label kind that the name of a tier, category or column denotes, if any."""
    return _KIND_WORDS.get(normalize_column_name(word).removesuffix("s"))


def parse_action_units(text: str) -> list[tuple[Label, float]]:
    """Each AU with its grade, or NaN. Empty if the text is anything else."""
    matches = [_AU_PATTERN.fullmatch(part.strip().lower()) for part in text.split("+")]
    return (
        [(Label("au", f"AU{int(match[1]):02}"), parse_grade(match[2] or "")) for match in matches if match]
        if all(matches)
        else []
    )


def is_hidden_marker(text: str) -> bool:
    return normalize_column_name(text) in _HIDDEN_MARKERS or text.strip() == "?"


def parse_label(text: str, kind: str | None = None) -> Label:
    """Parses anything but an AU, or raises ValueError. A new name is a gesture without `kind` or a prefix."""
    key = normalize_column_name(text)
    if is_hidden_marker(text):
        return HIDDEN
    if key == CODED.name:
        return CODED
    prefix, _, rest = key.partition("_")
    if prefix in _KIND_WORDS and rest:
        kind, key = _KIND_WORDS[prefix], rest
    if not 0 < len(key) <= 64:
        raise ValueError(f"{text[:40]!r} cannot be a label: it needs 1 to 64 letters or digits")
    if re.search(r"(^|_)au_?\d", key):
        raise ValueError(f"{text[:40]!r} looks like an AU but cannot be read as one; write it as AU12 or 12B")
    key = _CANONICAL_NAMES.get(key, key)
    return Label(_KNOWN_KINDS.get(key) or kind or "gesture", key)
