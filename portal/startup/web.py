"""The web server."""

import gc
import socket
import threading
from importlib import import_module

import click
import uvicorn
from django.conf import settings


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
        # Connections inherit this. Without it a reply's body waits 40 ms for its head to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}.") from None


def serve(listener: socket.socket, asked_to_stop: threading.Event) -> None:
    """Returns after SIGTERM or SIGINT."""
    config = uvicorn.Config(
        "portal.asgi:application",
        lifespan="off",
        log_config=None,
        access_log=False,
        forwarded_allow_ips=settings.PROXIES,
        timeout_graceful_shutdown=3,
        ws_max_size=10 * 2**20,  # as Jupyter's own server, whose websockets pass through
    )
    config.load()
    import_module(settings.ROOT_URLCONF)  # now, so that the views are frozen too
    gc.freeze()  # or the collector would search all of Django's and our modules again and again
    if not asked_to_stop.is_set():
        uvicorn.Server(config).run([listener])
