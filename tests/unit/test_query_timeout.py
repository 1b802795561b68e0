"""Tests that the time-out of a query covers the whole of its answer."""

import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from verticalsizer.cli.shared.prometheus_flags import prometheus_settings
from verticalsizer.prometheus.client import Prometheus
from verticalsizer.prometheus.failures import TimedOutError

BODY = b'{"data": {"result": [{"metric": {}, "value": [1, "2"]}]}}'
OK, PADDING = b"HTTP/1.1 200 OK\r\n", 100
# What is sent at once, what then trickles in `PADDING` times, and the rest. Each is a valid answer in the end.
ANSWERS = {
    "headers": (OK + b"X-Slow: ", b"x", b"\r\n\r\n" + BODY),
    "a body of known length": (OK + b"Content-Length: %d\r\n\r\n" % (PADDING + len(BODY)), b" ", BODY),
    "a body that ends with the connection": (OK + b"\r\n", b" ", BODY),
    "chunks": (OK + b"Transfer-Encoding: chunked\r\n\r\n", b"1\r\n \r\n", b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)),
}


@contextmanager
def trickling(answer, delay, timeout):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            with suppress(OSError):  # The client hangs up.
                for part in (answer[0], *[answer[1]] * PADDING, answer[2]):
                    self.wfile.write(part)
                    time.sleep(delay)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield Prometheus(prometheus_settings(f"http://127.0.0.1:{server.server_address[1]}", timeout), interval=1)


@pytest.mark.parametrize("answer", ANSWERS.values(), ids=ANSWERS)
def test_an_answer_that_trickles_in_times_out(answer):
    with trickling(answer, 0.05, timeout=0.3) as prometheus, pytest.raises(TimedOutError, match=r"within 0\.3s"):
        prometheus.at_instant("up", 1)


@pytest.mark.parametrize("answer", ANSWERS.values(), ids=ANSWERS)
def test_an_answer_in_many_pieces_is_read_if_it_is_in_time(answer):
    with trickling(answer, 0, timeout=30) as prometheus:
        assert [series.values.tolist() for series in prometheus.at_instant("up", 1)] == [[2]]
