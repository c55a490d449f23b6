"""Selecting one person's codes from a file that codes several."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from mien.core.errors import MienError
from mien.core.labels import Label
from mien.core.tabular import normalize_column_name


class RecordingSelector(NamedTuple):
    """The cells of a study's row that select its codes from a label file."""

    video: PurePath
    person: str
    observation: str = ""
    subject: str = ""
    study_people: frozenset[str] = frozenset()
    """The participant keys of everyone in the study."""

    @property
    def participant_key(self) -> str:
        return get_participant_key(self.subject or self.person)


def get_participant_key(name: str) -> str:
    """Equal for names that differ in letter case, punctuation, or the leading zeros that spreadsheets drop."""
    key = normalize_column_name(name)
    return key.lstrip("0") or "0" if key.isdecimal() else key


def select_participant(
    file_name: str, codes: Iterable[tuple[str, Label]], all_participants: set[str], selector: RecordingSelector
) -> set[str]:
    """The participant keys whose codes belong to the selected person. The key "" is for codes without a participant.

    `codes` are the (participant key, label) pairs in the file. `all_participants` also has those with no label,
    such as the speakers of a transcript. Raises MienError if the choice is ambiguous.
    """
    labels: dict[str, set[Label]] = {}
    for participant, label in codes:
        labels.setdefault(participant, set()).add(label)
    named = sorted(labels.keys() - {""})
    if not named or selector.participant_key in all_participants:
        return {"", selector.participant_key}
    if set(named) <= selector.study_people - {get_participant_key(selector.person)} and not selector.subject:
        return {""}
    if len(named) == 1 and not selector.subject and labels[named[0]].isdisjoint(labels.get("", ())):
        return {"", named[0]}
    unnamed = ", and codes without a subject" if "" in labels else ""
    raise MienError(
        f"{file_name}: holds the subjects {', '.join(named[:5])}{unnamed}, and none is "
        f"{selector.subject or selector.person}; name one in the study's column subject"
    )
