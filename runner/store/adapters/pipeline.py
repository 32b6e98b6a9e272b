"""Statements on their way to PostgreSQL. Those whose answer nobody needs travel with the next that has one.

It drives libpq's pipeline mode directly, since a cursor costs more CPU than the server spends on most
of our statements, and cannot give up on a silent server.
"""

from __future__ import annotations

import itertools
import select
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int8Dumper

# Seconds after which the server counts as lost. A frozen server's kernel still answers, so TCP's own
# time-outs are not enough.
SILENCE = 30


class Pipeline:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self._pgconn = connection, connection.pgconn
        self.prepares = False
        # One type for every int, or each size of number would prepare the statement anew.
        connection.adapters.register_dumper(int, Int8Dumper)
        self._codec = Transformer(connection)
        self._queued: list[tuple[str, Sequence[Any]]] = []
        self._prepared: dict[tuple[str, Any], bytes] = {}
        self._numbers = itertools.count()
        self._in_flight = False
        self._pgconn.enter_pipeline_mode()

    def defer(self, sql: str, values: Sequence[Any] = ()) -> None:
        """Its error, if any, is raised by the next `ask`."""
        self._queued.append((sql, values))

    def ask(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return self.ask_all([(sql, values)])[0]

    def ask_all(self, questions: Sequence[tuple[str, Sequence[Any]]]) -> list[list[Any]]:
        """One round trip."""
        statements, self._queued = [*self._queued, *questions], []
        self._in_flight = True
        known = len(self._prepared)
        positions = []  # of each statement's result, since preparing one has a result too
        for count, statement in enumerate(statements):
            self._send(*statement)
            positions.append(count + len(self._prepared) - known)
        self._pgconn.pipeline_sync()
        results = self._receive()
        self._in_flight = False
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                while len(self._prepared) > known:
                    self._prepared.popitem()  # the server skipped whatever followed the error
                raise error_from_result(result)
        return [self._rows(results[at]) for at in positions[-len(questions) :]]

    def roll_back(self) -> bool:
        """Whether the connection can be used again."""
        self._queued = []
        if self._in_flight:
            return False
        try:
            if self._pgconn.transaction_status != TransactionStatus.IDLE:
                self.ask("ROLLBACK")
        except psycopg.Error:
            return False
        return True

    def _send(self, sql: str, values: Sequence[Any]) -> None:
        data = self._codec.dump_sequence(values, [PyFormat.AUTO] * len(values))
        types, formats = self._codec.types, self._codec.formats
        if not self.prepares:
            self._pgconn.send_query_params(sql.encode(), data, types, formats)
            return
        name = self._prepared.get((sql, types))
        if name is None:
            name = self._prepared[sql, types] = b"runner_%d" % next(self._numbers)
            self._pgconn.send_prepare(name, sql.encode(), types)
        self._pgconn.send_query_prepared(name, data, formats)

    def _receive(self) -> list[PGresult]:
        pgconn = self._pgconn
        while pgconn.flush():
            self._wait(select.POLLIN | select.POLLOUT)
        results: list[PGresult] = []
        while True:
            while pgconn.is_busy():
                self._wait(select.POLLIN)
            result = pgconn.get_result()
            if result is None:  # between two statements
                if self.connection.closed:
                    raise psycopg.OperationalError("the server closed the connection")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return results
            else:
                results.append(result)

    def _wait(self, events: int) -> None:
        poll = select.poll()
        poll.register(self._pgconn.socket, events)
        if not poll.poll(SILENCE * 1000):
            raise psycopg.OperationalError(f"no answer for {SILENCE}s")
        self._pgconn.consume_input()

    def _rows(self, result: PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        names = [(result.fname(index) or b"").decode() for index in range(result.nfields)]
        self._codec.set_pgresult(result)
        return self._codec.load_rows(0, result.ntuples, lambda row: dict(zip(names, row, strict=True)))
