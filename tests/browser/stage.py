"""Shows the in-process `world` to a browser, so that a test can set any scene and needs no processes."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.db import connections
from django.test import Client


class Stage:
    """Requests go to Django's test client in turn, inside the test's transaction. Sockets stay silent."""

    def __init__(self, page):
        page.route_web_socket("**", lambda socket: None)
        self.client = Client(raise_request_exception=False)
        self._database, self._turn = connections["default"], threading.Lock()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                answer(self)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = False  # so that closing waits for the last request
        self._server.handle_error = lambda *_: None  # the browser has moved on
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        self._database.inc_thread_sharing()
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._database.dec_thread_sharing()

    def sign_in(self, user):
        with self._turn:
            self.client.cookies.clear()
            if user:
                self.client.force_login(user)

    def get(self, path):
        with self._turn:
            return self.client.get(path)

    def _answer(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        headers = {
            name: value for name, value in request.headers.items() if name.lower().startswith(("x-", "hx-"))
        }
        with self._turn:
            connections["default"] = self._database
            kind = request.headers.get("Content-Type", "")
            reply = self.client.generic(request.command, request.path, body, kind, headers=headers)
            content = reply.getvalue()
        request.send_response(reply.status_code)
        for name, value in reply.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(content)
