from mien.core.labels import Label, LabelSet

LABELS = LabelSet({"au": ["AU01", "AU12"], "gesture": ["smile"], "emotion": [], "state": ["smile", "unsure"]})


def test_equal_names_of_different_kinds_have_their_own_indices():
    assert [LABELS.get_index(*label) for label in LABELS] == [0, 1, 2, 3, 4]
    assert LABELS[3] == Label("state", "smile")
    assert ("emotion", "smile") not in LABELS


def test_slices_span_kinds():
    assert LABELS.get_slice("gesture", "state") == slice(2, 5)
    assert LABELS.get_names("emotion") == []
    assert LABELS.select_kinds("state").add_kinds({"zone": ["door"]}).get_index("zone", "door") == 2
