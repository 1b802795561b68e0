"""A gateway in front of the real Prometheus. It records requests, and can replace the answers."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from sandbox.network import direct_session

LONGEST_URL = 4096


@contextmanager
def gateway(upstream, *, prefix="", required=None, tls=None, aligns=False):
    """Run the gateway, and yield its state: `url`, `queries` and `answer`.

    To replace answers, set `answer` to a function from the real body to (status, content type, body). That body may be
    an iterator of pieces, each of which is sent as it comes. `required` holds headers that each request must have. With
    `aligns`, the gateway rounds a range's start and end down to multiples of its step, as Thanos's query frontend does.
    """
    state = SimpleNamespace(answer=None, queries=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.queries.append(dict(parse_qsl(urlsplit(self.path).query)))
            path, query = urlsplit(self.path).path.removeprefix(prefix), dict(state.queries[-1])
            if aligns and "step" in query:
                query |= {key: int(query[key]) // int(query["step"]) * int(query["step"]) for key in ("start", "end")}
            with direct_session() as session:
                real = session.get(upstream + path, params=query, timeout=30)
            answer = (state.answer or (lambda body: (real.status_code, "application/json", body)))(real.content)
            status, content_type, body = answer if len(self.path) <= LONGEST_URL else (414, "text/plain", b"")
            if not self.path.startswith(prefix) or any(self.headers[k] != v for k, v in (required or {}).items()):
                status, content_type, body = 401, "text/plain", b""
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # The operator closes the connection if an answer is slow.
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.authority)
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_cert_chain(tls.server.certificate, tls.server.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}{prefix}"
        yield state
        server.shutdown()
