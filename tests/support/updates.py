import functools

import numpy as np
from msgspec.structs import replace

from mien.bundle import Bundle
from mien.updates.packing import get_signature_path
from mien.updates.self_test import add_self_test
from mienctl.cli.main import main
from mienctl.export.graph import Graph
from mienctl.fleet.signing import create_signature, load_secret_key


@functools.cache
def get_packed_bundle():
    return add_self_test(Bundle.load())


class Signer:
    """A key pair, and a directory for the files that it signs."""

    def __init__(self, directory, name="lab"):
        self.directory, self.key_path, self.public_path = (
            directory,
            directory / f"{name}.key",
            directory / f"{name}.pub",
        )
        assert main(["keygen", "-o", str(directory / name)]) == 0

    def write_bundle(self, version, bundle=None, **manifest):
        path = self.directory / f"{len(list(self.directory.glob('*.mien')))}.mien"
        path.write_bytes((bundle or get_packed_bundle()).replace({}, version=version, **manifest).to_bytes())
        return self.sign_file(path)

    def sign_file(self, path):
        get_signature_path(path).write_text(create_signature(load_secret_key(self.key_path), path.read_bytes(), "test"))
        return path


def create_all_present_bundle():
    """Reports every AU as present, and is packed with those outputs."""
    bundle, graph = Bundle.load(), Graph("head")
    graph.output("readings", graph.op("Add", _add_zero(graph), np.full(1, 4.0)), [1])
    units = [replace(au, presence=("on.onnx", 0), intensity=("on.onnx", 0)) for au in bundle.manifest.action_units]
    return add_self_test(bundle.replace({"on.onnx": graph.serialize()}, action_units=units))


def create_expensive_bundle(matrix_size, product_count):
    """The default bundle, with a head that also multiplies large matrices."""
    bundle, graph = get_packed_bundle(), Graph("head")
    matrix = graph.op("Expand", _add_zero(graph), [matrix_size, matrix_size])
    for _ in range(product_count):
        matrix = graph.op("MatMul", matrix, matrix)
    graph.output("readings", graph.op("Reshape", graph.op("ReduceMax", matrix), [1]), [1])
    first, *rest = bundle.manifest.action_units
    units = [replace(first, intensity=("expensive.onnx", 0)), *rest]
    return add_self_test(bundle.replace({"expensive.onnx": graph.serialize()}, action_units=units))


def _add_zero(graph):
    """A zero that depends on the input, so that it is not constant-folded."""
    return graph.op("Mul", graph.op("ReduceMean", graph.input("shape", [468, 3]), keepdims=0), 0.0)
