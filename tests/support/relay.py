"""A TCP relay to the API server. It can go silent or be cut off, as a load balancer or a network can."""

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
        self.swallowed = 0  # Bytes from the API server that were not passed on.
        self.is_cut, self.sockets = False, set()

    def go_silent(self):
        """Pass on nothing more over the connections that are open now. New ones work."""
        self.epoch += 1

    @contextmanager
    def cut(self):
        """Close every connection, and accept no new one during the block."""
        self.is_cut = True
        for each in self.sockets.copy():
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        try:
            yield
        finally:
            self.is_cut = False


class _Connection(socketserver.BaseRequestHandler):
    def setup(self):
        self.server.sockets.add(self.request)

    def finish(self):
        self.server.sockets.discard(self.request)

    def handle(self):
        if self.server.is_cut:
            return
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
                    else:
                        self.server.swallowed += len(data)


@contextmanager
def operator_behind_relay(stage, directory):
    """Yield a `Relay`, through which every operator that starts in the block reaches the API server."""
    operators, direct = stage.operators, stage.operators.kubeconfig
    with Relay(stage.box.api_port) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        operators.stop()
        operators.kubeconfig = directory / "kubeconfig"
        operators.kubeconfig.write_text(direct.read_text().replace(f":{stage.box.api_port}", f":{server.port}"))
        try:
            yield server
        finally:
            operators.stop()
            operators.kubeconfig = direct
            server.shutdown()
