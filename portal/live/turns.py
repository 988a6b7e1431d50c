"""Keeps open pages from using up a web process when many are redrawn at once."""

import asyncio
from typing import Any

from portal.gate import App
from portal.live.shared import one_per_loop

AT_ONCE = 3  # far fewer than the database connections of a process
_AUTOMATIC = (b"x-live-refresh", b"1")

turns = one_per_loop(lambda: asyncio.Semaphore(AT_ONCE))


def refreshes_in_turn(app: App) -> App:
    """What a person asks for, such as submitting or stopping a job, never waits in this line."""

    async def ordered(scope: Any, receive: Any, send: Any) -> None:
        if _AUTOMATIC not in map(tuple, scope["headers"]):
            await app(scope, receive, send)
            return
        # A turn covers only our own work, so that a slow client holds up nobody.
        first, is_holding = await receive(), True
        unread = [first]

        async def receive_again() -> Any:
            return unread.pop() if unread else await receive()

        def give_up_turn() -> None:
            nonlocal is_holding
            if is_holding:
                is_holding = False
                turns().release()

        async def send_out_of_turn(message: Any) -> None:
            give_up_turn()
            await send(message)

        if first.get("more_body"):
            await app(scope, receive_again, send)
            return
        await turns().acquire()
        try:
            await app(scope, receive_again, send_out_of_turn)
        finally:
            give_up_turn()

    return ordered
