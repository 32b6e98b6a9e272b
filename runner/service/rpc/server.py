"""Answers thin clients, on a socket in a folder that only its owner can enter.

Each connection has a thread, so a request that waits for the store never holds up the loop.
"""

from __future__ import annotations

import dataclasses
import importlib
import os
import socket
import threading
from typing import TYPE_CHECKING, Any

from runner.api.pools import PoolOptions
from runner.model import errors
from runner.store.database import Fenced
from runner.store.ops import Lease, Store
from runner_pool import frames
from runner_pool.scratch import Scratch

if TYPE_CHECKING:
    from runner.service.backends.local import LocalHome


class Server:
    def __init__(self, home: LocalHome) -> None:
        self._home, self._scratch = home, Scratch(for_socket=True)
        self.path = os.path.join(self._scratch.path, "socket")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.setblocking(True)
        self._listener.bind(self.path)
        os.chmod(self.path, 0o600)
        self._listener.listen(1024)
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

    def _accept(self) -> None:
        while not self._closing:
            try:
                connection, _ = self._listener.accept()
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
                lease, name, *arguments = channel.receive()
                answer: tuple[str | None, Any]
                try:
                    answer = None, getattr(self, f"_on_{name}")(lease, *arguments)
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

    def _store(self, lease: Lease | None) -> Store:
        return self._home.database if lease is None else Fenced(self._home.database, lease)

    def _on_run(self, lease: Lease | None, module: str, name: str, args: Any, kwargs: Any) -> Any:
        op: Any = module.startswith("runner.store.") and getattr(importlib.import_module(module), name, None)
        if not hasattr(op, "mode"):
            raise ValueError(f"{module}.{name} is not an operation of the store")
        return self._store(lease).run(op, *args, **kwargs)

    def _on_push(self, lease: Lease | None, job: dict[str, Any]) -> Any:
        job["settings"], job["durable"] = self._home.resolve(job["task"], job.get("options"))
        return self._store(lease).push(job)

    def _on_cancelled(self, lease: Lease) -> bool:
        run = self._home.worker.runs.get(lease)
        return run is None or run.cancelled

    def _on_progress(self, lease: Lease, text: str) -> None:
        if (run := self._home.worker.runs.get(lease)) and self._home.loop:
            run.notes["progress"] = text
            self._home.loop.report_soon()

    def _on_expect_kill(self, lease: Lease) -> None:
        self._home.worker.runs[lease].spared = True

    def _on_settings(self, lease: Lease | None) -> Any:
        return self._home.database.location.address, dataclasses.asdict(self._home.settings) | {
            "retain_ms": None
        }

    def _on_workers(self, lease: Lease | None, options: dict[str, Any]) -> int:
        return id(self._home.workers(PoolOptions(**options)))

    def _on_ask_pool(self, lease: Lease | None, number: int, question: str) -> Any:
        return next(pool for pool in self._home.pools[:] if id(pool) == number).ask(question)
