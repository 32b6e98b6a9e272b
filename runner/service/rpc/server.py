"""Answers thin clients, on a socket in a folder that only its owner can enter.

Each connection has a thread, so a request that waits for the store never holds up the loop.
"""

from __future__ import annotations

import os
import socket
import threading
from typing import Any

from runner.execution import supervised
from runner.model import errors
from runner.model.rows import Lease
from runner.service.rpc.operations import DECLARED, Caller, Supervisor
from runner.store.database import Fenced

# Importing them declares the store's operations, any of which a client may ask for.
from runner.store.queries import activity, batches, history, lookups, overview, tallies  # noqa: F401
from runner.store.transitions import checkpoints, chores, control, pruning, scheduling, stale  # noqa: F401
from runner_pool import frames
from runner_pool.scratch import Scratch


class Server:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._scratch = supervisor, Scratch(for_socket=True)
        self.path = os.path.join(self._scratch.path, "socket")
        store = supervisor.loop.worker.database.location.marks
        self.client_env = {supervised.SOCKET: self.path, supervised.STORE: store}
        self._listener = self._listen()
        self._clients: dict[threading.Thread, socket.socket] = {}
        self._closing = False
        self._acceptor = threading.Thread(target=self._accept, name="runner-server", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closing = True
        with socket.socket(socket.AF_UNIX) as last:
            try:
                last.connect(self.path)
            except OSError:
                self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for thread, connection in self._clients.items():
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
            thread.join()
        self._scratch.close()

    def _listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        listener.settimeout(supervised.SOCKET_CHECK_SECONDS)
        listener.bind(self.path)
        os.chmod(self.path, 0o600)
        listener.listen(1024)
        return listener

    def _accept(self) -> None:
        while not self._closing:
            try:
                if not os.path.exists(self.path):  # a cleaner of temporary files has been by
                    self._scratch.restore()
                    old, self._listener = self._listener, self._listen()
                    old.close()
                connection, _ = self._listener.accept()
            except TimeoutError:
                continue
            except OSError:
                threading.Event().wait(0.05)  # out of descriptors, for now
                continue
            connection.setblocking(True)
            thread = threading.Thread(
                target=self._serve, args=(connection,), name="runner-client", daemon=True
            )
            self._clients = {each: end for each, end in self._clients.items() if each.is_alive()}
            self._clients[thread] = connection
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        channel = frames.Channel(connection.fileno())
        try:
            while True:
                lease, name, args, kwargs = channel.receive()
                answer: tuple[str | None, Any]
                try:
                    answer = None, DECLARED[name](self._caller(lease), *args, **kwargs)
                except errors.RunnerError as error:
                    answer = type(error).__name__, str(error)
                except ValueError as error:
                    answer = "ValueError", str(error)
                except Exception as error:
                    answer = "RunnerError", f"the supervisor could not answer: {error!r}"
                channel.send(answer)
        except (EOFError, OSError, frames.Garbled):
            pass
        finally:
            connection.close()

    def _caller(self, bare_lease: tuple[int, str, int] | None) -> Caller:
        worker = self._supervisor.loop.worker
        if bare_lease is None:
            return Caller(self._supervisor, self.client_env, worker.database, None)
        lease = Lease(*bare_lease)
        return Caller(
            self._supervisor, self.client_env, Fenced(worker.database, lease), worker.runs.get(lease)
        )
