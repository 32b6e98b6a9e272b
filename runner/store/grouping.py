"""Threads that push at once share a commit.

They queue. The one at the head commits for all that wait, then wakes them and the next head.
An interrupt can cut that short anywhere. So a thread that leaves first marks itself, in one step,
and any other can then finish the hand-over.
"""

from __future__ import annotations

import threading
from collections.abc import Callable

from runner.model.errors import StoreError
from runner.model.rows import JobRow, NewJob
from runner.model.wakeup import Wakeup

# How often a waiter looks for a head that left without waking it.
_RECHECK = 0.1


class _Waiter:
    answer: JobRow | StoreError | None = None
    leader: _Waiter | None = None
    has_left = False

    def __init__(self, job: NewJob) -> None:
        self.job, self.wakeup = job, Wakeup()


class _Thread(threading.local):
    is_pushing = False


class GroupCommit:
    def __init__(self, commit: Callable[[list[NewJob]], list[JobRow]]) -> None:
        self._commit, self._lock, self._thread = commit, threading.Lock(), _Thread()
        self._queue: list[_Waiter] = []

    def push(self, job: NewJob) -> JobRow:
        if self._thread.is_pushing:  # a watch's callback or a signal handler, which would queue behind itself
            return self._commit([job])[0]
        try:
            self._thread.is_pushing = True
            answer = self._take_part(_Waiter(job))
        finally:
            self._thread.is_pushing = False
        if isinstance(answer, StoreError):
            raise type(answer)(*answer.args)
        return answer

    def _take_part(self, me: _Waiter) -> JobRow | StoreError:
        try:
            with self._lock:
                self._queue.append(me)
            while me.answer is None:
                head = self._queue[:1]
                if head == [me] and me.leader is None:
                    self._lead(me)
                elif (head and head[0].has_left) or not me.wakeup.wait(_RECHECK):
                    self._hand_over()
            return me.answer
        finally:
            me.has_left = True
            if me.leader is None:
                self._hand_over()

    def _lead(self, me: _Waiter) -> None:
        group = self._queue[:]
        for waiter in group[1:]:
            waiter.leader = me
        try:
            for waiter, row in zip(group, self._commit([each.job for each in group]), strict=True):
                waiter.answer = row
        except StoreError as error:
            for waiter in group:
                waiter.answer = error

    def _hand_over(self) -> None:
        """Drops those that have left, with their groups, and wakes the head. It may be repeated."""
        with self._lock:
            staying = []
            for waiter in self._queue:
                if waiter.leader and waiter.leader.has_left:
                    if waiter.answer is None:
                        waiter.answer = StoreError("the push was interrupted; it may have been stored")
                    waiter.wakeup.set()
                elif not waiter.has_left:
                    staying.append(waiter)
            self._queue = staying
            if staying:
                staying[0].wakeup.set()
