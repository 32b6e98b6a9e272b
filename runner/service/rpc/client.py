"""The thin client's connection to the supervisor that started its process."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, NamedTuple

from runner.execution import supervised
from runner.model import cpython, errors
from runner.model.claim_filter import Backlog
from runner.service.rpc import operations
from runner.store.ops import Listener, Operation, P, R
from runner_pool import frames

if TYPE_CHECKING:
    from runner.model.rows import JobRow, NewJob
    from runner.service.pool_control import PoolStatus
    from runner.service.supplier import PinRequest, Supply

# The errors that reach a client as themselves.
_ERRORS = {
    kind.__name__: kind
    for kind in (ValueError, *vars(errors).values())
    if isinstance(kind, type) and issubclass(kind, errors.RunnerError | ValueError)
}


class _Connection(NamedTuple):
    pid: int  # of the process that made it
    socket: cpython.Socket
    channel: frames.Channel


# One for each thread that asks at once, so that a long request holds up no other.
_idle: list[_Connection] = []


def request(
    operation: Callable[Concatenate[operations.Caller, P], R], /, *args: P.args, **kwargs: P.kwargs
) -> R:
    connection = _connection()
    answer: R
    try:
        connection.channel.send((supervised.lease, operation.__name__, args, kwargs))
        error_type, answer = connection.channel.receive()
    except BaseException as error:
        connection.socket.close()
        if isinstance(error, OSError | EOFError):
            raise _supervisor_gone() from None
        raise
    _idle.append(connection)
    if error_type:
        raise _ERRORS.get(error_type, errors.RunnerError)(answer)
    return answer


def disconnect() -> None:
    while _idle:
        _idle.pop().socket.close()


def _connection() -> _Connection:
    try:
        while (connection := _idle.pop()).pid != os.getpid():
            pass  # a parent's, from before a fork
        return connection
    except IndexError:
        pass
    try:
        socket = cpython.unix_socket()
        socket.settimeout(None)
        path, deadline = os.environ[supervised.SOCKET], time.monotonic() + 2 * supervised.SOCKET_CHECK_SECONDS
        while socket.connect_ex(path):  # a cleaner may have removed it, and the supervisor then makes another
            if time.monotonic() > deadline:
                raise _supervisor_gone()
            time.sleep(0.02)
    except OSError:
        raise _supervisor_gone() from None
    return _Connection(os.getpid(), socket, frames.Channel(socket.fileno()))


def _supervisor_gone() -> errors.StoreError:
    return errors.StoreError("the supervisor that started this process has gone")


class RemoteStore:
    def __init__(self) -> None:
        self.listeners: list[Listener] = []

    def run(self, op: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        answer: R = request(operations.run_in_store, op.name, args, kwargs)
        if op.mode:
            self._tell_listeners()
        return answer

    def push(self, job: NewJob) -> JobRow:
        row = request(operations.push, job)
        self._tell_listeners()
        return row

    def _tell_listeners(self) -> None:
        for listener in self.listeners[:]:
            listener("", None)


class RemotePool:
    def __init__(self, number: int) -> None:
        self._number = number

    def status(self) -> PoolStatus:
        return request(operations.pool_status, self._number)

    def backlog(self) -> Backlog:
        return Backlog(*request(operations.pool_backlog, self._number))

    def reload(self) -> None:
        request(operations.reload_pool, self._number)

    def stop(self) -> None:
        request(operations.stop_pool, self._number)

    def supersede(self) -> None:
        request(operations.supersede_pool, self._number)

    def supply(self, task: str, queue: str, batch: str) -> Supply | None:
        return request(operations.pool_supply, self._number, task, queue, batch)

    def pin(self, pin: PinRequest, /) -> None:
        request(operations.pin_to_pool, self._number, pin)

    def unpin(self, batch: str) -> None:
        request(operations.unpin_from_pool, self._number, batch)

    def begin(self, batch: str) -> None:
        request(operations.begin_batch, self._number, batch)
