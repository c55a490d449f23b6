"""Detects ONNX tensors that are stored in other files, which onnxruntime would read from the file system."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]

_FIELD = descriptor_pb2.FieldDescriptorProto
_MESSAGE_FIELDS = {
    "Model": {7: "Graph", 20: "TrainingInfo", 25: "Function"},
    "TrainingInfo": {1: "Graph", 2: "Graph"},
    "Function": {7: "Node", 11: "Attribute"},
    "Graph": {1: "Node", 5: "Tensor", 15: "SparseTensor"},
    "Node": {5: "Attribute"},
    "Attribute": {5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "SparseTensor", 23: "SparseTensor"},
    "SparseTensor": {1: "Tensor", 2: "Tensor"},
    "Tensor": {13: "ExternalDataEntry"},
    "ExternalDataEntry": {},
}
"""The part of onnx.proto that leads to `TensorProto.external_data`: each field's number and message type."""


def has_external_data(graph: bytes) -> bool:
    """Raises ValueError if `graph` is not a valid protobuf message."""
    file = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for message_name, fields in _MESSAGE_FIELDS.items():
        message_type = file.message_type.add(name=message_name)
        for number, type_name in fields.items():
            message_type.field.add(
                name=f"field_{number}",
                number=number,
                label=_FIELD.LABEL_REPEATED,
                type=_FIELD.TYPE_MESSAGE,
                type_name=type_name,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    try:
        model = message_factory.GetMessageClass(pool.FindMessageTypeByName("Model")).FromString(graph)
    except DecodeError as error:
        raise ValueError("a graph is not valid ONNX") from error
    return _contains_external_data(model)


def _contains_external_data(message: Message) -> bool:
    return message.DESCRIPTOR.name == "ExternalDataEntry" or any(
        _contains_external_data(child) for _, children in message.ListFields() for child in children
    )
