"""Shows the in-process `world` to a browser, so that a test can set any scene and needs no processes."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.db import connections
from django.test import Client

_SCRIPTS_FOR_ANY_PAGE = {"shell.js", "charts.js", "prompt.js"}
_REPLACE = """async (html) => {
    const fresh = new DOMParser().parseFromString(html, "text/html");
    const sheets = (page) => [...page.querySelectorAll("link[rel=stylesheet]")];
    const list = (page) => sheets(page).map((link) => link.outerHTML).join();
    document.title = fresh.title;
    document.body.replaceWith(fresh.body);
    if (list(fresh) === list(document)) return;
    for (const link of sheets(document)) link.remove();
    const load = (link) => new Promise((done) => (document.head.appendChild(link).onload = done));
    await Promise.all(sheets(fresh).map(load));
}"""


class Stage:
    """Requests go to Django's test client in turn, inside the test's transaction. Sockets stay silent."""

    def __init__(self, page):
        self._page, self._scripts = page, None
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

    def show(self, path, html):
        """Loading a page starts its scripts cold, so one that needs no others takes the last one's place."""
        scripts = set(re.findall(r'src="/static/js/([^"]+)"', html))
        if scripts == self._scripts and scripts <= _SCRIPTS_FOR_ANY_PAGE:
            self._page.evaluate(_REPLACE, html)
        else:
            self._page.goto(self.url + path)
        self._scripts = scripts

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
