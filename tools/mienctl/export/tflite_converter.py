"""Convert the TFLite operators that MediaPipe's face models use into ONNX.

Feature maps are NHWC in TFLite and NCHW here. A blocked graph writes PReLU and channel padding as
convolutions, which keeps onnxruntime in its blocked layout from the first layer to the last.
Where onnxruntime has no such layout, the plain graph is faster.
"""

from typing import Any, NamedTuple

import numpy as np
import tflite
from numpy.typing import NDArray
from tflite.utils import BUILTIN_OPCODE2NAME

from mienctl.export.graph import Graph

_COLOUR_CHANNELS = 3
_SLOPE_TOLERANCE = 1e-6
_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}


class ScaledTensor(NamedTuple):
    """Represents `scale` times the computed tensor `name`. The scale is folded into the next convolution's weights."""

    name: str
    scale: NDArray[Any] = np.ones(1)


class Converter:
    """Writes into `graph` only the operators that the requested tensors depend on."""

    def __init__(self, flatbuffer: bytes, graph: Graph, image: ScaledTensor, *, blocked: bool) -> None:
        """`image` is in OpenCV's order: blue, green, red."""
        self._model = tflite.Model.GetRootAs(flatbuffer)
        self._subgraph = self._model.Subgraphs(0)
        self._op, self._blocked = graph.op, blocked
        operators = [*map(self._subgraph.Operators, range(self._subgraph.OperatorsLength()))]
        self._producers = {operator.Outputs(0): operator for operator in operators}
        self._pooled = {
            operator.Inputs(0) for operator in operators if self._get_operator_name(operator) == "MAX_POOL_2D"
        }
        self._values = {self._subgraph.Inputs(0): image}

    def convert_output(self, name: str) -> str:
        """The named output. One that is only a reshaped feature map stays a map."""
        index = next(i for i in self._subgraph.OutputsAsNumpy() if self._subgraph.Tensors(i).Name() == name.encode())
        while self._get_operator_name(self._producers[index]) == "RESHAPE":
            index = self._producers[index].Inputs(0)
        return self._apply_scale(self._get_tensor(index))

    def _get_tensor(self, index: int) -> ScaledTensor:
        if index not in self._values:
            self._values[index] = self._convert_operator(self._producers[index])
        return self._values[index]

    def _convert_operator(self, operator: Any) -> ScaledTensor:
        op, kind = self._op, self._get_operator_name(operator)
        if kind == "ADD":
            return self._convert_add(operator)
        x, shape = self._get_tensor(operator.Inputs(0)), self._get_shape(operator.Outputs(0))
        match kind:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return ScaledTensor(self._convert_convolution(operator, np.ones(1)))
            case "PRELU":
                slope = self._read_constant(operator.Inputs(1)).ravel()
                return self._convert_prelu(x, slope, pooled=operator.Outputs(0) in self._pooled)
            case "MAX_POOL_2D":
                pool = _read_options(operator, tflite.Pool2DOptions)
                kernel, strides = [pool.FilterHeight(), pool.FilterWidth()], [pool.StrideH(), pool.StrideW()]
                return ScaledTensor(op("MaxPool", self._apply_scale(x), kernel_shape=kernel, strides=strides))
            case "PAD":
                padding = self._read_constant(operator.Inputs(1))
                if not padding[3].any():
                    return x._replace(name=op("Pad", x.name, _convert_padding(padding)))
                if not self._blocked:
                    return ScaledTensor(op("Pad", self._apply_scale(x), _convert_padding(padding)))
                padding_weights = np.eye(shape[3], self._get_shape(operator.Inputs(0))[3], -padding[3, 0]) * x.scale
                return ScaledTensor(op("Conv", x.name, padding_weights[..., None, None]))
            case "RESIZE_BILINEAR":
                factor = shape[1] / self._get_shape(operator.Inputs(0))[1]
                centred = _read_options(operator, tflite.ResizeBilinearOptions).HalfPixelCenters()
                attributes = {
                    "mode": "linear",
                    "coordinate_transformation_mode": "half_pixel" if centred else "asymmetric",
                }
                return x._replace(name=op("Resize", x.name, "", [1, 1, factor, factor], **attributes))
            case "DEPTH_TO_SPACE":
                block = _read_options(operator, tflite.DepthToSpaceOptions).BlockSize()
                return ScaledTensor(op("DepthToSpace", self._apply_scale(x), blocksize=block))
        raise NotImplementedError(f"TFLite operator {kind}")

    def _convert_add(self, operator: Any) -> ScaledTensor:
        """A residual branch ends in a convolution, which is made to give the other branch's scale."""
        skip, branch = sorted(
            operator.InputsAsNumpy(), key=lambda i: self._get_operator_name(self._producers[i]) == "CONV_2D"
        )
        x = self._get_tensor(skip)
        if (x.scale == 1).all():
            total = self._op("Add", x.name, self._apply_scale(self._get_tensor(branch)))
            return ScaledTensor(self._apply_activation(total, _read_options(operator, tflite.AddOptions)))
        return x._replace(name=self._op("Add", x.name, self._convert_convolution(self._producers[branch], x.scale)))

    def _convert_prelu(self, x: ScaledTensor, slope: NDArray[Any], *, pooled: bool) -> ScaledTensor:
        op = self._op
        if not self._blocked:
            return ScaledTensor(op("PRelu", self._apply_scale(x), slope[:, None, None]))
        # It is linear in x and in Relu(x). Leaving one factor for later saves a pass over the map.
        linear = x.scale * np.where(x.scale > 0, slope, 1)
        rectified = ScaledTensor(op("Relu", x.name), np.abs(x.scale) * (1 - slope))
        if pooled or np.abs(1 - slope).min() < _SLOPE_TOLERANCE:
            return ScaledTensor(
                op("Add", self._apply_scale(ScaledTensor(x.name, linear)), self._apply_scale(rectified))
            )
        linear_part = self._apply_scale(ScaledTensor(x.name, linear / rectified.scale))
        return rectified._replace(name=op("Add", linear_part, rectified.name))

    def _convert_convolution(self, operator: Any, scale: NDArray[Any]) -> str:
        x, depthwise = self._get_tensor(operator.Inputs(0)), self._get_operator_name(operator) != "CONV_2D"
        options = _read_options(operator, tflite.DepthwiseConv2DOptions if depthwise else tflite.Conv2DOptions)
        weights = self._read_constant(operator.Inputs(1)) * x.scale
        weights = weights.transpose((3, 0, 1, 2) if depthwise else (0, 3, 1, 2))
        if weights.shape[1] == _COLOUR_CHANNELS:
            weights = weights[:, ::-1]
        result = self._op(
            "Conv",
            x.name,
            weights / scale[:, None, None, None],
            self._read_constant(operator.Inputs(2)) / scale,
            group=len(weights) if depthwise else 1,
            strides=[options.StrideH(), options.StrideW()],
            auto_pad="SAME_UPPER" if options.Padding() == tflite.Padding.SAME else "NOTSET",
        )
        return self._apply_activation(result, options)

    def _apply_scale(self, x: ScaledTensor) -> str:
        if (x.scale == 1).all():
            return x.name
        return self._op("Conv", x.name, x.scale.reshape(-1, 1, 1, 1), group=len(x.scale))

    def _apply_activation(self, x: str, options: Any) -> str:
        match options.FusedActivationFunction():
            case tflite.ActivationFunctionType.NONE:
                return x
            case tflite.ActivationFunctionType.RELU:
                return self._op("Relu", x)
        raise NotImplementedError(f"fused activation {options.FusedActivationFunction()}")

    def _read_constant(self, index: int) -> NDArray[Any]:
        if index in self._producers:  # DEQUANTIZE or DENSIFY of a stored tensor
            return self._read_constant(self._producers[index].Inputs(0)).astype(np.float32)
        tensor = self._subgraph.Tensors(index)
        data = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_DTYPES[tensor.Type()])
        if tensor.Sparsity():
            data = _densify_weights(data, tensor.Sparsity(), self._get_shape(index))
        return np.reshape(data, self._get_shape(index))

    def _get_shape(self, index: int) -> list[int]:
        tensor = self._subgraph.Tensors(index)
        return [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]

    def _get_operator_name(self, operator: Any) -> str:
        code = self._model.OperatorCodes(operator.OpcodeIndex())
        return str(BUILTIN_OPCODE2NAME[code.BuiltinCode()])


def _convert_padding(padding: NDArray[Any]) -> NDArray[Any]:
    return padding[[0, 3, 1, 2]].T.ravel().astype(np.int64)


def _read_options(operator: Any, kind: Any) -> Any:
    return _unpack_table(operator.BuiltinOptions(), kind)


def _unpack_table(table: Any, kind: Any) -> Any:
    value = kind()
    value.Init(table.Bytes, table.Pos)
    return value


def _densify_weights(values: NDArray[Any], sparsity: Any, shape: list[int]) -> NDArray[Any]:
    """Expand weights whose last axis is stored as compressed sparse rows."""
    vectors = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}
    axis = sparsity.DimMetadata(len(shape) - 1)
    starts = _unpack_table(axis.ArraySegments(), vectors[axis.ArraySegmentsType()]).ValuesAsNumpy()
    columns = _unpack_table(axis.ArrayIndices(), vectors[axis.ArrayIndicesType()]).ValuesAsNumpy()
    dense = np.zeros((len(starts) - 1, shape[-1]), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts)), columns] = values
    return dense
