"""A websocket to a task's sshd, for `roost ssh`. Binary frames are the stream; a text frame is a refusal.

It takes tokens only, never cookies, so no site can open it for a browser.
"""

import asyncio
import re
from contextlib import closing
from functools import partial
from typing import Any

from channels.db import database_sync_to_async

from portal.api.errors import ApiError
from portal.api.lookups import find_attempt, find_job, find_task_attempts
from portal.connect.relay import CHUNK_BYTES, close, while_admitted
from scheduler.formats.builtins import Builtin
from scheduler.services.connections import Endpoint, dial, endpoint_of
from scheduler.services.errors import Refused
from scheduler.services.tokens import find_token, note_use

PATH = re.compile(r"/api/v2/jobs/([^/\0]+)/ssh/(\w+)/([0-9]+)")


async def serve(scope: Any, receive: Any, send: Any) -> None:
    token = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").removeprefix("Bearer ")
    admit = database_sync_to_async(partial(_admit, token, *PATH.findall(scope["path"])[0]))

    async def upload() -> None:
        while (message := await receive())["type"] != "websocket.disconnect":
            writer.write(message.get("bytes") or b"")
            await writer.drain()

    async def download() -> None:
        while data := await reader.read(CHUNK_BYTES):
            await send({"type": "websocket.send", "bytes": data})

    if not await database_sync_to_async(find_token)(token):
        await close(send)
        return
    await send({"type": "websocket.accept"})
    try:
        async with dial(await admit()) as connection:
            reader, writer = await asyncio.open_connection(sock=connection)
            with closing(writer):
                await while_admitted(admit, upload(), download())
    except Refused as refusal:
        await send({"type": "websocket.send", "text": str(refusal)})
    except OSError as error:
        await send(
            {"type": "websocket.send", "text": f"The task's sshd does not answer. Read its log. ({error})"}
        )
    await close(send)


def _admit(value: str, job: str, role: str, index: str) -> Endpoint:
    if not (token := find_token(value)):
        raise Refused("The token is wrong, expired or revoked.")
    note_use(token)
    try:
        task = find_task_attempts(find_attempt(find_job(token.user, job), None), role, index)[0]
    except ApiError as error:
        raise Refused(str(error)) from None
    return endpoint_of(token.user, task, Builtin.SSH)
