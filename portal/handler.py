"""Django's ASGI handler, for views and middleware that are all synchronous.

Django's own starts a thread for each request, and changes to it and back several times.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import IO, Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import close_old_connections
from django.http import FileResponse, HttpResponseBase
from django.urls import set_script_prefix

_MOST_IDLE_THREADS = 8


class OneThreadHandler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        # In one pool of a fixed size, a probe would queue behind requests that wait for the database.
        self._idle_threads: list[ThreadPoolExecutor] = []

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        with body:
            response = await self._respond_in_thread(scope, body)
            if response.streaming:
                await self._stream(response, receive, send)
            else:
                await self.send_response(response, send)

    async def _respond_in_thread(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        idle = self._idle_threads
        thread = idle.pop() if idle else ThreadPoolExecutor(1, "request")
        response = await asyncio.wrap_future(thread.submit(copy_context().run, self._respond, scope, body))
        if len(idle) < _MOST_IDLE_THREADS:  # any other ends once nothing refers to it
            idle.append(thread)
        return response

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(type(self), scope=scope)
        try:
            request, refusal = self.create_request(scope, body)
            response = self.get_response(request) if request else refusal
        except BaseException:
            close_old_connections()
            raise
        assert response is not None
        if response.streaming:  # a few slow downloads must not hold all database connections
            close_old_connections()
        else:
            response.close()
        return response

    async def _stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        """From the event loop, until all is sent or the client has left."""
        if isinstance(response, FileResponse):
            response.block_size = self.chunk_size
        async with ThreadSensitiveContext():
            sending = asyncio.create_task(self.send_response(response, send))
            leaving = asyncio.create_task(receive())
            try:
                await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED)
            finally:
                sending.cancel()
                leaving.cancel()
                await asyncio.wait([sending, leaving])
                await sync_to_async(response.close)()
        if not sending.cancelled():
            sending.result()
