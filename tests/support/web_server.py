"""A receiver of webhooks and a stand-in for exporters, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WebServer:
    """Keeps what is posted to it, and answers every GET with `page()`."""

    def __init__(self, page=lambda: ""):
        self.status = 200
        self.posts = []  # (headers, body)
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                outer.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
                self._answer(b"")

            def do_GET(self):
                self._answer(page().encode())

            def _answer(self, body):
                self.send_response(outer.status)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def payloads(self):
        return [json.loads(body) for _, body in self.posts]
