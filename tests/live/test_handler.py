import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest
from django.core import signals
from django.http import HttpResponse, StreamingHttpResponse

from portal.handler import OneThreadHandler
from tests.support.parts import PATIENCE, wait_for

pytestmark = pytest.mark.django_db(transaction=True)


def run(coroutine):
    """Playwright may have a loop running in this thread."""
    with ThreadPoolExecutor(1) as elsewhere:
        return elsewhere.submit(asyncio.run, coroutine).result()


def handler_of(view):
    handler = OneThreadHandler()
    handler.get_response = view
    return handler


async def get(handler, leave=None):
    """The body, or what has come of it when the client leaves."""
    messages, pieces = [{"type": "http.request"}], []

    async def receive():
        if messages:
            return messages.pop()
        await (leave or asyncio.Event()).wait()
        return {"type": "http.disconnect"}

    async def send(message):
        pieces.append(message.get("body", b""))

    scope = {"type": "http", "method": "GET", "path": "/", "headers": []}
    await asyncio.wait_for(handler(scope, receive, send), PATIENCE)
    return b"".join(pieces)


def test_requests_in_a_row_share_a_thread_but_no_context_and_each_ends_there():
    left_over, threads = ContextVar("left_over", default="nothing"), []

    def view(request):
        response = HttpResponse(left_over.get())
        left_over.set("something")
        threads.append(threading.current_thread())
        return response

    def finished(**_):
        threads.append(threading.current_thread())

    handler = handler_of(view)
    signals.request_finished.connect(finished)
    try:
        assert [run(get(handler)) for _ in range(2)] == [b"nothing"] * 2
    finally:
        signals.request_finished.disconnect(finished)
    assert threads == [threads[0]] * 4


def test_no_request_waits_for_a_thread_and_few_threads_stay():
    all_in, threads = threading.Barrier(60, timeout=PATIENCE), []

    def view(request):
        threads.append(threading.current_thread())
        all_in.wait()
        return HttpResponse("done")

    async def at_once():
        return await asyncio.gather(*(get(handler) for _ in range(all_in.parties)))

    handler = handler_of(view)
    assert run(at_once()) == [b"done"] * 60
    wait_for(lambda: sum(thread.is_alive() for thread in threads) == 8, "the other threads to end")


def test_a_download_ends_when_its_client_leaves():
    leave, responses = asyncio.Event(), []

    async def endless():
        yield b"begun"
        leave.set()
        await asyncio.Event().wait()

    def view(request):
        responses.append(StreamingHttpResponse(endless()))
        return responses[0]

    assert run(get(handler_of(view), leave)) == b"begun"
    assert responses[0].closed


def test_a_download_that_fails_is_not_passed_off_as_complete():
    async def failing():
        yield b"begun"
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        run(get(handler_of(lambda request: StreamingHttpResponse(failing()))))
