"""Django's SQLite backend, for many threads of one process.

Django opens a connection for each request and each Celery task, and every new one parses the whole schema.
SQLite makes a writer that finds the database busy sleep, for up to 100 ms at a time.
"""

import atexit
import sqlite3
import threading
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any
from weakref import WeakSet

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_MOST_IDLE = 8


class _Shared:
    """What the threads that use one file have in common."""

    def __init__(self) -> None:
        self.idle: deque[sqlite3.Connection] = deque()
        self.turn_to_write = threading.Lock()
        atexit.register(self.close_idle)  # the last connection to close folds the journal into the file

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self.idle.pop().close()


@cache
def _shared_by_users_of(path: str) -> _Shared:
    return _Shared()


class _Cursor(base.SQLiteCursorWrapper):
    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        if param_names is None and "%%" not in query:  # a pattern takes as long as a small query
            return query.replace("%s", "?")
        return super().convert_query(query, param_names=param_names)  # type: ignore[misc, no-any-return]


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._has_turn = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        self._shared = _shared_by_users_of(str(conn_params["database"]))
        try:
            return self._shared.idle.pop()
        except IndexError:
            return super().get_new_connection(conn_params)

    def create_cursor(self, name: Any = None) -> Any:
        cursor = self.connection.cursor(factory=_Cursor)
        self._cursors.add(cursor)
        return cursor

    def _close(self) -> None:
        try:
            if self.errors_occurred or self.connection.in_transaction or len(self._shared.idle) >= _MOST_IDLE:
                super()._close()  # type: ignore[misc]
                return
            for cursor in self._cursors:
                cursor.close()  # one that is half read would keep the next user in its snapshot
            self._shared.idle.append(self.connection)
        finally:
            self._cursors.clear()
            self._pass_turn()

    def _start_transaction_under_autocommit(self) -> None:
        if not self._shared.turn_to_write.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"]):
            raise OperationalError("database is locked")
        self._has_turn = True
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._pass_turn()
            raise

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]
        self._pass_turn()  # after a failure, the rollback does

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._pass_turn()

    def _pass_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._shared.turn_to_write.release()
