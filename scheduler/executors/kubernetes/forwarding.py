"""A connection to a pod's port through the API server, for a Roost that runs outside the cluster."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache, cached_property

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException
from websockets.typing import Subprotocol

from scheduler.executors.kubernetes.api import Api
from scheduler.executors.kubernetes.manifests import name_for
from scheduler.executors.kubernetes.options import Options

# Each frame begins with its channel. The first on each channel only repeats the port.
_PROTOCOL = Subprotocol("v4.channel.k8s.io")
_DATA, _ERRORS = b"\0", b"\1"
_CHUNK_BYTES = 64 * 1024


class _ForwardingApi(Api):
    """The client library's own forwarding takes a thread per connection, and buffers without limit."""

    def dialler(self, uid: str, port: int) -> connect:
        path = self.path("pods", f"{name_for(uid)}/portforward")
        _, url, headers, *_ = self._client.param_serialize("GET", path, auth_settings=["BearerToken"])
        is_tls = url.startswith("https:")
        name = self._client.configuration.tls_server_name
        return connect(
            f"ws{url.removeprefix('http')}?ports={port}",
            additional_headers={
                key: value for key, value in headers.items() if key.lower() == "authorization"
            },
            subprotocols=[_PROTOCOL],
            proxy=self._client.configuration.proxy or None,
            compression=None,
            ping_timeout=None,  # a reader that lags holds up the answers too
            close_timeout=1,
            ssl=self._tls if is_tls else None,
            **({"server_hostname": name} if is_tls and name else {}),
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        settings = self._client.configuration
        context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' own authorities would fail it
        if not settings.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
        return context


@cache
def _api(options: Options) -> _ForwardingApi:
    return _ForwardingApi(options)


@asynccontextmanager
async def forwarded(options: Options, uid: str, port: int) -> AsyncIterator[socket.socket]:
    """Raises OSError if the API server refuses. If nothing listens on the port, the socket just ends."""
    try:
        # In a thread, since signing in may run a kubeconfig's program.
        channel = await (await asyncio.to_thread(lambda: _api(options).dialler(uid, port)))
    except (ValueError, WebSocketException) as error:
        raise ConnectionError(f"Kubernetes does not forward the port: {error}") from None
    theirs, ours = socket.socketpair()
    ours.setblocking(False)
    pumps = [asyncio.create_task(pump(channel, ours)) for pump in (_from_pod, _to_pod)]
    try:
        yield theirs
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.wait(pumps)
        ours.close()
        await channel.close()


async def _from_pod(channel: ClientConnection, ours: socket.socket) -> None:
    opened = set()
    with suppress(OSError, WebSocketException):
        while True:
            frame = await channel.recv(decode=False)
            if frame[:1] not in opened:
                opened.add(frame[:1])
            elif frame[:1] == _ERRORS:
                break
            else:
                await asyncio.get_running_loop().sock_sendall(ours, frame[1:])
    with suppress(OSError):
        ours.shutdown(socket.SHUT_WR)


async def _to_pod(channel: ClientConnection, ours: socket.socket) -> None:
    with suppress(OSError, WebSocketException):
        while data := await asyncio.get_running_loop().sock_recv(ours, _CHUNK_BYTES):
            await channel.send(_DATA + data)
