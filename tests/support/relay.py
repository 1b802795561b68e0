"""A TCP relay to the API server. It can make its open connections go silent, as a dead load balancer does."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream, self.port, self.epoch = port, self.server_address[1], 0

    def go_silent(self):
        self.epoch += 1


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        epoch = self.server.epoch
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    if epoch == self.server.epoch:
                        other[source].sendall(data)
                    elif source is self.request:
                        return  # A new request is reset, while a watch just receives nothing.


@contextmanager
def relay(port):
    with Relay(port) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
