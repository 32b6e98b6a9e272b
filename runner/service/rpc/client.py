"""The thin client: a handle's home in a process that a supervisor started."""

from __future__ import annotations

import _socket
import _thread
import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Concatenate

from runner.api.jobs import Jobs
from runner.model import errors
from runner.service.backends.base import Home
from runner.service.rpc import supervised
from runner.store.ops import Listener, P, R, Store
from runner_pool import frames

if TYPE_CHECKING:
    from runner.api.pools import PoolOptions
    from runner.model.tasks import AnyTask
    from runner.service.backends.local import LocalHome
    from runner.service.executors.inline import Awaiter
    from runner.store.tx import Row, Tx

# How stale `ctx.cancelled` may be, so that an inner loop can read it.
_CANCEL_POLL = 0.05
# Idle connections, so that one thread's long request does not hold up another's.
_idle: list[tuple[int, _socket.socket, frames.Channel]] = []


def request(*message: Any) -> Any:
    try:
        pid, connection, channel = _idle.pop()
    except IndexError:
        pid = 0
    try:
        if pid != os.getpid():  # none, or a parent's from before a fork
            connection = _socket.socket(_socket.AF_UNIX)
            connection.settimeout(None)
            connection.connect(os.environ[supervised.SOCKET])
            channel = frames.Channel(connection.fileno())
        channel.send((supervised.lease, *message))
        failure, answer = channel.receive()
    except BaseException as error:
        connection.close()
        if isinstance(error, OSError | EOFError):
            raise errors.StoreError("the supervisor that started this process has gone") from None
        raise
    _idle.append((os.getpid(), connection, channel))
    if failure:
        raise (ValueError if failure == "ValueError" else getattr(errors, failure, errors.RunnerError))(
            answer
        )
    return answer


def hang_up() -> None:
    while _idle:
        _idle.pop()[1].close()


class RemoteStore:
    def __init__(self) -> None:
        self.listeners: list[Listener] = []

    def run(self, op: Callable[Concatenate[Tx, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        answer: R = request("run", op.__module__, op.__name__, args, kwargs)
        if op.mode:  # type: ignore[attr-defined]
            self._announce()
        return answer

    def push(self, job: Row) -> Row:
        row: Row = request("push", job)
        self._announce()
        return row

    def _announce(self) -> None:
        for listener in self.listeners[:]:
            listener("", None)


class RemotePool:
    def __init__(self, number: int) -> None:
        self._number = number

    def ask(self, question: str) -> Any:
        return request("ask_pool", self._number, question)


class ClientHome(Home):
    def __init__(self) -> None:
        super().__init__(RemoteStore(), "the supervisor's store", {})
        self._inline: LocalHome | None = None
        self._lock = _thread.allocate_lock()

    def process(
        self, tasks: Iterable[AnyTask], concurrency: int, queues: list[str] | None, awaiter: Awaiter | None
    ) -> None:
        found = self.register(tasks)
        if os.environ.get(supervised.IN_POOL):
            return  # an entry that is also an app: its tasks run in the pool
        from runner.service.backends.local import LocalHome, Settings
        from runner.store.location import Location

        with self._lock:
            if self._inline is None:
                address, settings = request("settings")
                self._inline = LocalHome(Location(address), Settings(**{**settings, "scheduler": False}))
                self._inline.store.listeners = self.store.listeners
                self._inline.start()
        self._inline.process(found.values(), concurrency, queues, awaiter)

    def workers(self, options: PoolOptions) -> RemotePool:
        if os.environ.get(supervised.IN_POOL):
            raise errors.PoolError(
                "a pool's own processes cannot start workers; put the call under `if __name__ == '__main__':`"
            )
        return RemotePool(request("workers", vars(options)))

    def drain(self, grace_ms: int | None) -> None:
        if self._inline:
            self._inline.drain(grace_ms)

    def stop(self) -> None:
        if self._inline:
            self._inline.stop()
        super().stop()
        hang_up()


class PoolLink:
    shares_loop = False

    def __init__(self, data: Any) -> None:
        self.store: Store = RemoteStore()
        self.data = data
        self._cancelled, self._asked_at = False, -_CANCEL_POLL

    def jobs(self) -> Jobs:
        return Jobs(ClientHome())

    def cancelled(self) -> bool:
        if not self._cancelled and time.monotonic() - self._asked_at >= _CANCEL_POLL:
            self._cancelled, self._asked_at = request("cancelled"), time.monotonic()
        return self._cancelled

    def progress(self, text: str) -> None:
        request("progress", text)
