"""Threads that push at once share a commit.

They queue. The one at the head commits for all that wait, then wakes them and the next head.
"""

from __future__ import annotations

import threading
from collections.abc import Callable

from runner.model.errors import StoreError
from runner.model.rows import JobRow, NewJob


class _Waiter:
    answer: JobRow | StoreError | None = None

    def __init__(self, job: NewJob) -> None:
        self.job, self.thread, self.gate = job, threading.get_ident(), threading.Lock()
        self.gate.acquire()


class GroupCommit:
    def __init__(self, commit: Callable[[list[NewJob]], list[JobRow]]) -> None:
        self._commit, self._lock = commit, threading.RLock()
        self._queue: list[_Waiter] = []

    def push(self, job: NewJob) -> JobRow:
        me, group = _Waiter(job), []
        try:
            with self._lock:
                self._queue.append(me)
                head = self._queue[0]
            if head is not me and head.thread == me.thread:  # a watch's callback, during our own commit
                return self._commit([job])[0]
            if head is not me:
                me.gate.acquire()
            if me.answer is None:
                group = self._queue[:]
                self._lead(group)
        finally:
            self._leave(me, group)
        if isinstance(me.answer, StoreError):
            raise type(me.answer)(*me.answer.args)
        assert me.answer
        return me.answer

    def _lead(self, group: list[_Waiter]) -> None:
        try:
            for waiter, row in zip(group, self._commit([each.job for each in group]), strict=True):
                waiter.answer = row
        except StoreError as error:
            for waiter in group:
                waiter.answer = error

    def _leave(self, me: _Waiter, group: list[_Waiter]) -> None:
        with self._lock:
            if me not in self._queue:
                return
            was_head = self._queue[0] is me
            self._queue = [each for each in self._queue if each is not me and each not in group]
            for waiter in group[1:]:
                waiter.answer = waiter.answer or StoreError(
                    "the push was interrupted; it may have been stored"
                )
                waiter.gate.release()
            if was_head and self._queue:
                self._queue[0].gate.release()
