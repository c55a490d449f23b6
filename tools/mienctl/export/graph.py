"""A builder over onnx.helper that writes a graph as a sequence of operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OPSET = 17
IR_VERSION = 8

Shape = Sequence[int | str | None]


class Graph:
    """An ONNX graph under construction. Values are names; arrays become constants."""

    def __init__(self, name: str) -> None:
        self._proto = onnx.GraphProto(name=name)

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> str:
        self._proto.input.append(_make_value_info(name, shape, dtype))
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        self._proto.node.append(helper.make_node("Identity", [value], [name]))
        self._proto.output.append(_make_value_info(name, shape, np.float32))

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._add_constant(x) for x in inputs]
        result = f"v{len(self._proto.node)}"
        self._proto.node.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def embed(self, model: onnx.ModelProto, value: str) -> list[str]:
        """Applies a single-input model to `value`, and returns the names of its outputs."""
        inner = onnx.compose.add_prefix_graph(model.graph, f"m{len(self._proto.node)}_")
        self._proto.node.append(helper.make_node("Identity", [value], [inner.input[0].name]))
        self._proto.node.extend(inner.node)
        self._proto.initializer.extend(inner.initializer)
        return [output.name for output in inner.output]

    def serialize(self) -> bytes:
        domains = sorted({node.domain for node in self._proto.node})
        opsets = [helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
        model = helper.make_model(self._proto, opset_imports=opsets, ir_version=IR_VERSION)
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())

    def _add_constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        name = f"c{len(self._proto.initializer)}"
        self._proto.initializer.append(numpy_helper.from_array(array, name))
        return name


def _make_value_info(name: str, shape: Shape, dtype: DTypeLike) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
