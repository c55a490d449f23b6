import pytest

from mien.core.labels import Label
from mienctl.labels.names import parse_action_units, parse_label

AU12 = Label("au", "AU12")


@pytest.mark.parametrize("word", ["AU12", "au 12", "12", "12B", "AU_12", "L12C", "AU12 lip corner puller", "AU12r"])
def test_au_spellings_are_parsed(word):
    assert [label for label, _ in parse_action_units(word)] == [AU12]


def test_other_label_names_are_parsed():
    assert parse_action_units("1+2C")[1] == (Label("au", "AU02"), 3)
    assert not parse_action_units("nod")
    assert [*map(parse_label, ["Happy", "Head nod", "state: Bored", "Thinking"])] == [
        ("emotion", "joy"),
        ("gesture", "nod"),
        ("state", "bored"),
        ("state", "thinking"),
    ]
