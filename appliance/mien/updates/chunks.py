"""Chunked transfer of an update. A chunk is the update's SHA-256, an offset and data."""

import hashlib
import struct
import time

from mien.core.errors import MienError

_HEADER = struct.Struct(">32sQ")


def encode_chunk(sha256: str, offset: int, data: bytes | memoryview) -> bytes:
    return _HEADER.pack(bytes.fromhex(sha256), offset) + data


class Transfer:
    """Buffered in memory, so that unverified data never reaches the disk."""

    def __init__(self, sha256: str, size: int) -> None:
        self.sha256, self.size = sha256, size
        self.data = bytearray()
        self.last_chunk_time = time.monotonic()

    def add_chunk(self, chunk: bytes) -> bool:
        """Return whether `chunk` belongs to this transfer. An out-of-order chunk is ignored."""
        if len(chunk) < _HEADER.size:
            return False
        digest, offset = _HEADER.unpack_from(chunk)
        if digest.hex() != self.sha256:
            return False
        if offset == len(self.data):
            self.data += chunk[_HEADER.size : _HEADER.size + self.size - offset]
            self.last_chunk_time = time.monotonic()
        return True

    @property
    def is_complete(self) -> bool:
        return len(self.data) == self.size

    def pop_verified_data(self) -> bytes:
        if hashlib.sha256(self.data).hexdigest() != self.sha256:
            raise MienError("the update was corrupted in transit; push it again")
        data, self.data = bytes(self.data), bytearray()
        return data
