"""The SQLite adapter.

Writers take an flock around each transaction. SQLite's own busy handler starves writers, and
versions up to 3.51.2 can corrupt a WAL database when a checkpoint races with a write; checkpoints
happen inside COMMIT and close, so the lock covers them.

SQLite itself syncs only at checkpoints. A transaction that must be on disk syncs the WAL after it
has let go of the lock, so other writers, and the worker that it wakes, need not wait for the disk.
"""

from __future__ import annotations

import fcntl
import functools
import json
import os
import re
import sqlite3
import time
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from runner.model.errors import StoreError, StoreUnavailable
from runner.store import ops, schema
from runner.store.database import Begun, Busy, Clock, Database
from runner.store.location import Location
from runner.store.presence import Presence
from runner.store.tx import Params, Read, Tx

_APPLICATION_ID = 0x524E5252
_PRAGMAS = (
    "synchronous = NORMAL",
    "journal_size_limit = 8388608",
    "secure_delete = OFF",
    "temp_store = MEMORY",
)
_sync = getattr(os, "fdatasync", os.fsync)


@functools.cache
def _respell(sql: str) -> tuple[str, Callable[[Params], Sequence[Any]]]:
    """SQLite's form of a statement, and what lines up its parameters, since binding by name is slow."""
    names = re.findall(r":(\w+)", sql)
    lists = re.findall(r"(?:ANY|TEXTS)\(:(\w+)\)", sql)
    sql = re.sub(r"= ANY\((:\w+)\)", r"IN (SELECT value FROM json_each(\1))", sql)
    sql = re.sub(r"FOR UPDATE( SKIP LOCKED)?", "", sql)
    sql = re.sub(r":\w+", "?", sql).replace("TEXTS(", "json_each(").replace("OWN_SHARD", "0")
    if len(names) > 1 and not lists:
        return sql, itemgetter(*names)
    return sql, lambda params: [json.dumps(params[name]) if name in lists else params[name] for name in names]


class SQLite(Database):
    errors = (sqlite3.Error, OSError)

    def __init__(self, location: Location, clock: Clock | None, create: bool) -> None:
        self._path = location.address
        self._connection: sqlite3.Connection | None = None
        self._lock_fd = -1
        self._locked, self._checked_at = False, 0.0
        self._columns: dict[str, list[str]] = {}
        self.presence = Presence(self._path + "-workers")
        super().__init__(location, clock)
        try:
            self._open(create)
        except BaseException as error:
            self.close()
            if isinstance(error, self.errors):
                raise StoreError(str(self.explain(error))) from None
            raise

    def _open(self, create: bool) -> None:
        path = self._path
        if sqlite3.sqlite_version_info < (3, 35):
            raise StoreError(f"runner needs SQLite 3.35 or later, not {sqlite3.sqlite_version}")
        if os.path.isdir(path):
            raise StoreError(f"{path} is a folder; the store is a file, such as {path}/jobs.db")
        if not os.path.exists(path):
            if not create:
                raise StoreError(f"there is no store at {path}")
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            # Not made in place: closing any descriptor of the file drops this process's locks on it.
            blank = f"{path}.{os.urandom(4).hex()}"
            os.close(os.open(blank, os.O_CREAT | os.O_EXCL, 0o600))
            try:
                os.link(blank, path)
            except FileExistsError:
                pass
            except PermissionError:  # no hard links on this file system
                os.close(os.open(path, os.O_CREAT, 0o600))
            finally:
                os.unlink(blank)
        if not (os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)):
            raise StoreError(
                f"{path} or its folder is read-only, and even reading a store needs to write there"
            )
        if os.path.getsize(path) == 1:  # SQLite would take it for empty, and overwrite it
            raise StoreError(f"{path} is not a runner store: it is not a SQLite database")
        applied = self.transact(ops.READ, self._format)
        if not self.check_format(applied):
            if not (applied or create):
                raise StoreError(f"there is no store at {path}: the file is empty")
            if not applied:
                self.transact(ops.READ, self._enter_wal)
            self.transact(ops.SYNC, self._migrate)

    def _format(self, tx: Tx) -> int:
        if (owner := tx.value("PRAGMA application_id")) == _APPLICATION_ID:
            return int(tx.value("PRAGMA user_version"))
        if owner or tx.exists("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(f"{self._path} is another program's database, not a runner store")
        return 0

    def _enter_wal(self, tx: Tx) -> None:
        self._take_lock()
        os.chmod(self._path, 0o600)
        tx.execute("COMMIT")
        if tx.value("PRAGMA journal_mode = WAL") != "wal":
            raise StoreError(f"{self._path} is on a file system that SQLite's WAL mode cannot use")
        tx.execute("BEGIN")

    def _migrate(self, tx: Tx) -> None:
        applied = self._format(tx)
        if not self.check_format(applied):
            if applied:
                self.refuse_live_workers(tx)
            for statement in schema.statements(applied, schema.SQLITE):
                tx.execute(statement)
            tx.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            tx.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")

    def _connect(self) -> sqlite3.Connection:
        escaped = re.sub(
            rb"[^\w/.-]", lambda match: b"%%%02X" % match[0][0], os.fsencode(self._path)
        ).decode()
        return sqlite3.connect(
            f"file:{escaped}?mode=rw", uri=True, timeout=0, isolation_level=None, check_same_thread=False
        )

    def _take_lock(self) -> None:
        if self._lock_fd < 0:
            os.makedirs(self.presence.folder, 0o700, exist_ok=True)
            self._lock_fd = os.open(self.presence.folder, os.O_RDONLY)
        self._locked = True  # first, so that an interrupt cannot leave the lock held
        try:
            fcntl.flock(self._lock_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._locked = False
            raise Busy("another process holds its write lock") from None

    def _drop_lock(self) -> None:
        if self._locked:
            fcntl.flock(self._lock_fd, fcntl.LOCK_UN)
            self._locked = False

    def begin(self, mode: int, prefetch: Sequence[Read]) -> Begun:
        if self._connection is None:
            connection = self._connect()
            try:
                for pragma in _PRAGMAS:
                    connection.execute(f"PRAGMA {pragma}")
            except BaseException:
                connection.close()
                raise
            self._inode = os.stat(self._path).st_ino
            self._connection, self._cursor = connection, connection.cursor()
        if mode:
            # A worker's turns acknowledge nothing, so once a second is enough for them.
            if mode == ops.SYNC or time.monotonic() > self._checked_at + 1:
                self._check_in_place()
            self._take_lock()
        self._cursor.execute("BEGIN IMMEDIATE" if mode else "BEGIN")
        return Begun(time.time_ns() // 1_000_000, [])

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, and all of that would be lost."""
        try:
            if os.stat(self._path).st_ino == self._inode:
                self._checked_at = time.monotonic()
                return
        except FileNotFoundError:
            pass
        raise StoreError(f"{self._path} was deleted or replaced while it was open; restart this program")

    def commit(self, hints: str) -> None:
        self._cursor.execute("COMMIT")
        self._drop_lock()

    def rollback(self) -> None:
        try:
            if self._connection:
                self._connection.rollback()
        finally:
            self._drop_lock()

    def after_commit(self, tx: Tx, sync: bool) -> None:
        if tx.hints:
            self.presence.notify(tx.hints)
        if sync:
            try:
                fd = os.open(self._path + "-wal", os.O_RDONLY)
            except FileNotFoundError:
                return  # the last connection has closed, and synced it into the database
            try:
                _sync(fd)
            finally:
                os.close(fd)

    def disconnect(self) -> None:
        # Closing checkpoints only if no other connection is open, so no writer can race with it.
        if self._connection:
            self._connection.close()
            self._connection = None
        if self._lock_fd >= 0:
            os.close(self._lock_fd)
            self._lock_fd, self._locked = -1, False

    def rows(self, sql: str, params: Params) -> list[Any]:
        text, line_up = _respell(sql)
        found = self._cursor.execute(text, line_up(params)).fetchall()
        if not found:
            return found
        columns = self._columns.get(sql)
        if columns is None:
            columns = self._columns[sql] = [column[0] for column in self._cursor.description]
        return [dict(zip(columns, values)) for values in found]  # noqa: B905 (strict costs a third more)

    def each(self, sql: str, params: Sequence[Params]) -> list[Any]:
        if sql.startswith("SELECT"):
            return [row for each in params for row in self.rows(sql, each)]
        text, line_up = _respell(sql)
        self._cursor.executemany(text, map(line_up, params))
        return []

    def explain(self, error: Exception) -> Exception:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
            return Busy("another program holds its write lock")
        if code == sqlite3.SQLITE_NOTADB:
            return StoreError(f"{self._path} is not a runner store: it is not a SQLite database")
        if code == sqlite3.SQLITE_FULL:
            return StoreUnavailable(f"cannot write to {self._path}: the disk is full")
        is_transient = isinstance(error, OSError) or code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        cause = getattr(error, "strerror", None) or error
        return (StoreUnavailable if is_transient else StoreError)(f"cannot use {self._path}: {cause}")

    def open_another(self) -> SQLite:
        return SQLite(self.location, self.clock, create=False)

    def listen(self) -> None:
        return None

    def lock_name(self, name: str) -> None:
        pass  # there is only ever one writer

    def size(self) -> int:
        sql = "SELECT page_count * page_size AS n FROM pragma_page_count, pragma_page_size"
        return int(self.rows(sql, {})[0]["n"])

    def started_at(self) -> int:
        return 0

    def whereabouts(self) -> str:
        return ""

    def backup(self, path: str) -> None:
        # One step, so one snapshot: a backup in pieces starts again whenever a worker writes.
        assert self._connection
        target = sqlite3.connect(path)
        try:
            self._connection.backup(target)
            with target:
                target.execute("DELETE FROM workers")  # none of them serves the copy
        finally:
            target.close()
