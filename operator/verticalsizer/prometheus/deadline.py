"""Makes a time-out cover the whole of a response.

`requests` applies its time-out to each read from the socket, so a response that trickles in would never time out.
"""

import http.client
import io
import socket
import time
from functools import cache
from typing import Any

from requests.adapters import HTTPAdapter


class DeadlineAdapter(HTTPAdapter):
    """With this adapter, the read time-out is the time in which the headers and the body must both arrive."""

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = _with_deadline(type(pool).ConnectionCls)
        return pool


@cache
def _with_deadline(connection_class: type) -> type:
    """Return a subclass of the class that urllib3 has chosen for HTTP, HTTPS or a proxy."""
    return type(connection_class.__name__, (connection_class,), {"response_class": _Response})


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        if timeout := sock.gettimeout():
            self.fp = io.BufferedReader(_Reader(self.fp.detach(), sock, time.monotonic() + timeout))


class _Reader(io.RawIOBase):
    """Gives each read only the time that is left until the deadline."""

    def __init__(self, stream: io.RawIOBase, sock: socket.socket, deadline: float) -> None:
        self._stream, self._socket, self._deadline = stream, sock, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(left)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
