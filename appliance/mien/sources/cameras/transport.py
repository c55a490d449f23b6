"""Inter-process transport of images. Pixel buffers bypass pickle, which would copy each several times."""

import multiprocessing
import pickle
import socket
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

_SEND_BUFFER_BYTES = 1 << 20


class ImageChannel(NamedTuple):
    message_pipe: Connection
    pixel_socket: socket.socket

    @classmethod
    def create_pair(cls) -> list["ImageChannel"]:
        endpoints = [*map(cls, multiprocessing.Pipe(), socket.socketpair())]
        for endpoint in endpoints:
            endpoint.pixel_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        return endpoints

    def send(self, item: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
        self.message_pipe.send((pickled, [buffer.raw().nbytes for buffer in buffers]))
        for buffer in buffers:
            self.pixel_socket.sendall(buffer.raw())

    def receive(self) -> Any:
        pickled, sizes = self.message_pipe.recv()
        buffers = [np.empty(size, np.uint8).data for size in sizes]
        with self.pixel_socket.makefile("rb") as file:
            if [*map(file.readinto, buffers)] != sizes:
                raise EOFError
        return pickle.loads(pickled, buffers=buffers)

    def close(self) -> None:
        self.message_pipe.close()
        self.pixel_socket.close()
