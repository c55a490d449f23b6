"""The mapping between labels and array indices."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple


class Label(NamedTuple):
    kind: str
    name: str


class LabelSet:
    """An ordered set of labels, grouped by kind. It indexes the last axis of arrays with one value per label."""

    def __init__(self, names_by_kind: Mapping[str, Sequence[str]]) -> None:
        self._labels: list[Label] = []
        self._slices: dict[str, slice] = {}
        for kind, names in names_by_kind.items():
            self._slices[kind] = slice(len(self._labels), len(self._labels) + len(names))
            self._labels += [Label(kind, name) for name in names]
        self._indices: dict[tuple[str, str], int] = {label: index for index, label in enumerate(self._labels)}

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels)

    def __getitem__(self, index: int) -> Label:
        return self._labels[index]

    def __contains__(self, label: object) -> bool:
        return label in self._indices

    def get_index(self, kind: str, name: str) -> int:
        """Raises KeyError if the label is not in the set."""
        return self._indices[kind, name]

    def get_slice(self, first_kind: str, last_kind: str | None = None) -> slice:
        """The indices of one kind, or of all kinds from `first_kind` to `last_kind` inclusive."""
        return slice(self._slices[first_kind].start, self._slices[last_kind or first_kind].stop)

    def get_names(self, kind: str) -> list[str]:
        return [label.name for label in self._labels[self._slices[kind]]]

    def select_kinds(self, *kinds: str) -> "LabelSet":
        """The labels of `kinds`, indexed from 0."""
        return LabelSet({kind: self.get_names(kind) for kind in kinds})

    def add_kinds(self, names_by_kind: Mapping[str, Sequence[str]]) -> "LabelSet":
        """A new set with further kinds appended."""
        return LabelSet({**{kind: self.get_names(kind) for kind in self._slices}, **names_by_kind})
