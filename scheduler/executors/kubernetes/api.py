"""Requests to the API server. The client library signs in; objects stay plain JSON, which is far cheaper."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import urllib3
import websocket
from kubernetes import client, config
from kubernetes.stream import ws_client

from scheduler.executors.interface import Unreachable
from scheduler.executors.kubernetes.options import Options

Json = dict[str, Any]

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_SOCKET_SILENCE_SECONDS = 120
_PAGE_SIZE = 500
_CHUNK_BYTES = 64 * 1024
_IDLE_CONNECTIONS = 4096  # each followed log has one
_GROUPS = {"networkpolicies": "/apis/networking.k8s.io/v1", "runtimeclasses": "/apis/node.k8s.io/v1"}


class ApiError(Unreachable):
    """The status is 0 if there was no answer, and then the request may have taken effect."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, options: Options) -> None:
        """Raises ValueError if the credentials cannot be read."""
        settings, own_namespace = _read_credentials(options)
        settings.retries = False
        settings.connection_pool_maxsize = _IDLE_CONNECTIONS
        self.namespace = options.namespace or own_namespace
        self.closed = threading.Event()
        self._client = client.ApiClient(settings)
        self._streams: set[urllib3.BaseHTTPResponse] = set()

    def path(self, resource: str, name: str = "", *, everywhere: bool = False) -> str:
        scope = "" if everywhere else f"/namespaces/{self.namespace}"
        return f"{_GROUPS.get(resource, '/api/v1')}{scope}/{resource}/{name}".rstrip("/")

    def call(self, method: str, path: str, body: Json | None = None, **query: str | int) -> Json:
        with self._request(method, path, body, query, _ANSWER_SECONDS) as response:
            answer: Json = json.loads(response.data)
        return answer

    def find(self, path: str) -> Json | None:
        with _ignoring(404):
            return self.call("GET", path)
        return None

    def ensure(self, path: str, body: Json) -> Json | None:
        """Returns the new object, or None if it was there already."""
        with _ignoring(409):
            return self.call("POST", path, body)
        return None

    def delete(self, path: str, **query: int) -> None:
        with _ignoring(404):
            self.call("DELETE", path, None, **query)

    def pages(self, path: str, query: Mapping[str, str]) -> Iterator[Json]:
        resume: dict[str, str] = {}
        while True:
            page = self.call("GET", path, None, limit=_PAGE_SIZE, **query, **resume)
            yield page
            if not page["metadata"].get("continue"):
                return
            resume = {"continue": page["metadata"]["continue"]}

    @contextmanager
    def stream(self, path: str, query: Mapping[str, str | int], silence: float) -> Iterator[Iterator[bytes]]:
        """The answer as it arrives. A connection that is silent for that many seconds counts as broken."""
        with self._request("GET", path, None, query, silence) as response:
            self._streams.add(response)
            try:
                self._require_open()
                yield self._chunks(response)
            finally:
                self._streams.discard(response)

    def _chunks(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        for chunk in response.stream(_CHUNK_BYTES):
            self._require_open()  # a TLS socket that is shut down hands over what it has left, undecrypted
            yield chunk

    def _require_open(self) -> None:
        if self.closed.is_set():
            raise ApiError(0, "Roost is shutting down.")

    @contextmanager
    def socket(self, path: str, query: list[tuple[str, str]]) -> Iterator[websocket.WebSocket]:
        """For `exec`. It fails with OSError or WebSocketException."""
        _, url, headers, *_ = self._client.param_serialize("GET", path, auth_settings=["BearerToken"])
        websocket.setdefaulttimeout(_SOCKET_SILENCE_SECONDS)  # the client library has no option for it
        url = ws_client.get_websocket_url(url, query)
        socket = ws_client.create_websocket(self._client.configuration, url, headers)
        try:
            yield socket
        finally:
            socket.shutdown()

    def close(self) -> None:
        """Also ends the streams that other threads are reading."""
        self.closed.set()
        for response in list(self._streams):
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()

    @contextmanager
    def _request(
        self, method: str, path: str, body: Json | None, query: Mapping[str, str | int], silence: float
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            request = self._client.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Accept": "application/json, */*", "Content-Type": kind},
                body=body,
                auth_settings=["BearerToken"],
            )
            response = self._client.call_api(*request, _request_timeout=(_CONNECT_SECONDS, silence)).response
            with response:
                if response.status >= 300:
                    raise ApiError(response.status, _complaint(response.data))
                yield response
        except (urllib3.exceptions.HTTPError, client.ApiException, json.JSONDecodeError) as error:
            raise ApiError(0, f"The Kubernetes API server does not answer: {error}") from None


def _read_credentials(options: Options) -> tuple[client.Configuration, str]:
    settings = client.Configuration()
    if options.kubeconfig is None:
        try:
            config.load_incluster_config(settings)
        except config.ConfigException:
            raise ValueError("Roost is not running in a pod, so it needs --kubeconfig FILE.") from None
        return settings, "default"
    file = str(options.kubeconfig)
    try:
        config.load_kube_config(file, client_configuration=settings, persist_config=False)
        context = config.list_kube_config_contexts(file)[1]["context"]
    except Exception as error:  # the loader lets through whatever a malformed file causes
        # A YAML error quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1} is not valid YAML" if mark else error
        raise ValueError(f"{file} is not a usable kubeconfig: {cause}") from None
    return settings, context.get("namespace") or "default"


@contextmanager
def _ignoring(status: int) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != status:
            raise


def _complaint(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body[:200].decode(errors="replace")
