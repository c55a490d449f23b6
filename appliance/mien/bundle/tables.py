"""Tables as MessagePack, in which an array is its shape and its little-endian float32 bytes."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np

from mien.core.arrays import Array

T = TypeVar("T")


def encode_table(table: msgspec.Struct) -> bytes:
    return msgspec.msgpack.encode(table, enc_hook=encode_array)


def convert_table(stored_table: dict[str, Any], table_type: type[T]) -> T:
    """Convert the untyped result of decoding a table."""
    return msgspec.convert(stored_table, table_type, dec_hook=lambda _, stored_array: decode_array(stored_array))


def encode_array(array: Array) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype("<f4").tobytes()


def decode_array(stored_array: Sequence[Any]) -> Array:
    shape, data = stored_array
    return np.frombuffer(data, "<f4").reshape(shape)
