"""Finished supervisors wait for another attempt, since forking one costs more than a short task does."""

import socket
from contextlib import suppress

UID_BYTES = 32
_WAIT_SECONDS = 3.0


class Standby:
    """The launcher makes it, and its supervisors inherit it. An offer is a socket that takes one order."""

    def __init__(self) -> None:
        self._offers, self._offering = socket.socketpair(type=socket.SOCK_DGRAM)
        self._offers.setblocking(False)
        self._offering.setblocking(False)

    def hand_over(self, uid: bytes, control: int) -> bool:
        """In the launcher. False if no supervisor is waiting."""
        with suppress(BlockingIOError):
            while True:
                for offer in socket.recv_fds(self._offers, 1, 1)[1]:
                    with socket.socket(fileno=offer) as order, suppress(OSError):
                        socket.send_fds(order, [uid], [control])
                        return True
        return False

    def leave_to_launcher(self) -> None:
        """In a new supervisor, so that all offers are withdrawn when the launcher ends."""
        self._offers.close()

    def wait(self) -> tuple[bytes, list[int]]:
        """In a supervisor. The next attempt's uid and control pipe, or nothing."""
        ours, theirs = socket.socketpair()
        with ours, suppress(OSError):
            with theirs:
                socket.send_fds(self._offering, [b"!"], [theirs.fileno()])
            ours.settimeout(_WAIT_SECONDS)
            with suppress(TimeoutError):
                ours.recv(1, socket.MSG_PEEK)
            ours.shutdown(socket.SHUT_RD)  # an order has now either arrived, or cannot be sent
            return socket.recv_fds(ours, UID_BYTES, 1)[:2]
        return b"", []
