"""What a job's page asks of the server, with no browser. It mirrors live-page.js and log-viewer.js."""

import asyncio
import json
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Origin

POLL_SECONDS, CALM_POLL_SECONDS = 15, 60
NOTE = re.compile(r"Benchmark event \d+\.")
# Its state, its task's exit status and its event: all three must have come.
ENDING = ('data-job-state="SUCCEEDED"', 'title="It finished successfully.">0<', "<strong>Succeeded</strong>")
ENDED = "ended"


@dataclass(eq=False)
class StandInPage:
    port: int
    cookie: str
    path: str
    log_path: str
    sees_charts: bool
    phase: float  # how much of the pause before its first poll is left, as if pages were opened at any time
    shown_at: dict[str, float] = field(default_factory=dict)  # by a note's text, or ENDED
    traffic: Counter[str] = field(default_factory=Counter)
    is_loaded: asyncio.Event = field(default_factory=asyncio.Event)
    _seen_of_ending: set[str] = field(default_factory=set)
    _needs_charts: asyncio.Event = field(default_factory=asyncio.Event)
    _stamp: str = ""

    async def stay_open(self) -> None:
        async with self._connect(f"{self.path}page/") as socket:
            await asyncio.gather(self._listen(socket), self._poll(socket), self._follow_log())

    def _connect(self, path: str) -> connect:
        return connect(
            f"ws://127.0.0.1:{self.port}/ws{path}",
            origin=Origin(f"http://127.0.0.1:{self.port}"),
            additional_headers={"Cookie": self.cookie},
            proxy=None,
            ping_interval=None,
            open_timeout=120,
        )

    async def _listen(self, socket: ClientConnection) -> None:
        async for text in socket:
            if (message := json.loads(text))["type"] == "parts":
                self.traffic.update(pushes=1, characters=len(text))
                self._show(message["html"])
                self.is_loaded.set()
        raise ConnectionError(f"The server closed the socket of {self.path}.")

    def _show(self, html: str) -> None:
        now = time.time()
        for note in NOTE.findall(html):
            self.shown_at.setdefault(note, now)
        self._seen_of_ending |= {sign for sign in ENDING if sign in html}
        if len(self._seen_of_ending) == len(ENDING) and ENDED not in self.shown_at:
            self.shown_at[ENDED] = now
            if self.sees_charts:
                self._needs_charts.set()

    async def _follow_log(self) -> None:
        async with self._connect(self.log_path) as socket:
            async for message in socket:
                if isinstance(message, bytes) or json.loads(message)["type"] == "start":
                    await socket.send("more")
        raise ConnectionError(f"The server closed the socket of {self.log_path}.")

    async def _poll(self, socket: ClientConnection) -> None:
        period = POLL_SECONDS if self.sees_charts else CALM_POLL_SECONDS
        pause = period * self.phase
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._needs_charts.wait()
            self._needs_charts.clear()
            pause = period
            if self.sees_charts:
                await self._fetch()
            else:
                self.traffic.update(clock_requests=1)
                await socket.send("clock")

    async def _fetch(self) -> None:
        """On a new connection each time: the server closes idle ones sooner than most pages ask again."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(
            f"GET {self.path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\nCookie: {self.cookie}\r\n"
            f"X-Live-Refresh: 1\r\nX-Shown-Readings: {self._stamp}\r\nConnection: close\r\n\r\n".encode()
        )
        reply = (await reader.read()).decode()
        writer.close()
        assert reply.startswith("HTTP/1.1 200"), reply[:200]
        self.traffic.update(fetches_with_charts=1)
        if stamp := re.search(r'data-stamp="([^"]+)"', reply):
            self._stamp = stamp[1]
        self._show(reply)
