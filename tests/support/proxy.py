"""Stands in front of the real Prometheus, as a gateway would: it records requests, and can answer in its place."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from sandbox.network import direct_session

LONGEST_URL = 4096


@contextmanager
def gateway(upstream):
    """Set `.answer` to a function from the real body to (status, content type, body)."""
    state = SimpleNamespace(answer=None, queries=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.queries.append(dict(parse_qsl(urlsplit(self.path).query)))
            with direct_session() as session:
                real = session.get(upstream + self.path, timeout=30)
            answer = (state.answer or (lambda body: (real.status_code, "application/json", body)))(real.content)
            status, content_type, body = answer if len(self.path) <= LONGEST_URL else (414, "text/plain", b"")
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # the operator hangs up on a slow answer
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()
