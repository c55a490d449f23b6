import io
import json
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from onnx import helper, numpy_helper

from mien.bundle import Bundle
from mien.bundle.archive import MAX_BYTES
from mien.core.errors import MienError

SMALL_BUNDLE = Bundle(replace(Bundle.load().manifest, action_units=[]), {"a.msgpack": b"abc" * 50, "b.onnx": b"graph"})
SMALL_ARCHIVE = SMALL_BUNDLE.to_bytes()


def read_bundle(data):
    return Bundle.read(io.BytesIO(data), "test.mien")


def zip_members(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def zip_with_manifest(**changes):
    members = SMALL_BUNDLE.get_members()
    return zip_members(members | {"manifest.json": json.dumps(json.loads(members["manifest.json"]) | changes)})


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(st.integers(0, len(SMALL_ARCHIVE) - 1), st.integers(0, 255)), max_size=4), st.integers(0, 40))
def test_corruption_gives_the_same_bundle_or_a_clear_error(changes, truncation):
    data = bytearray(SMALL_ARCHIVE)
    for index, value in changes:
        data[index] = value
    try:
        bundle = read_bundle(bytes(data[: len(data) - truncation * (truncation % 4 == 0)]))
    except MienError as error:
        assert "not a usable bundle" in str(error)
    else:
        assert bundle.get_members() == SMALL_BUNDLE.get_members()


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        (zip_with_manifest(format=2, gestures=None), "format 2"),
        (zip_with_manifest(needs_mien="99"), "needs mien 99"),
        (zip_with_manifest(files={"../x": "0"}), "files"),
        (zip_with_manifest(gestures=["a/#"]), "gestures"),
        (zip_members(SMALL_BUNDLE.get_members() | {"b.onnx": b"other"}), "does not match its hash"),
        (zip_members(SMALL_BUNDLE.get_members() | {"zeros": bytes(MAX_BYTES)}), "more than the limit"),
    ],
    ids=range(6),
)
def test_invalid_bundle_is_refused(data, expected_error):
    with pytest.raises(MienError, match=expected_error):
        read_bundle(data)


def create_archive_with_tensor(container, is_external):
    tensor = numpy_helper.from_array(np.frombuffer(b"location", np.uint8), "location")
    if is_external:
        onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    constant = helper.make_node("Constant", [], ["location"], value=tensor)
    subgraph = helper.make_graph([], "branch", [], [], [tensor])
    model = helper.make_model(helper.make_graph([], "allocation", [], []), doc_string="location")
    if container == "initializer":
        model.graph.initializer.append(tensor)
    elif container == "sparse initializer":
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(tensor, tensor, [8]))
    elif container == "function":
        model.functions.append(helper.make_function("test", "f", [], ["location"], [constant], []))
    else:
        model.graph.node.append(
            constant if container == "constant" else helper.make_node("If", ["c"], [], then_branch=subgraph)
        )
    return SMALL_BUNDLE.replace({"b.onnx": model.SerializeToString()}).to_bytes()


@pytest.mark.parametrize("container", ["initializer", "sparse initializer", "constant", "subgraph", "function"])
def test_only_external_tensors_are_refused(container):
    assert b"location" in read_bundle(create_archive_with_tensor(container, is_external=False)).files["b.onnx"]
    with pytest.raises(MienError, match="outside the bundle"):
        read_bundle(create_archive_with_tensor(container, is_external=True))


def test_archive_is_deterministic():
    assert read_bundle(SMALL_ARCHIVE).to_bytes() == SMALL_ARCHIVE
