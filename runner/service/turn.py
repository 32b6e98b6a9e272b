"""A worker's turn: one transaction records the runs that have ended, and claims for what is free."""

from __future__ import annotations

import logging
from typing import NamedTuple

from runner.service import events
from runner.service.runs import Executor, Run
from runner.service.worker import Ended, Worker, store_news
from runner.store.transitions import claiming, settling
from runner.store.transitions.settling import Settled
from runner.store.tx import Tx


class Turn(NamedTuple):
    started: list[Run]
    passed_over: bool  # some ready jobs, so it should soon look again


class _Claim(NamedTuple):
    executor: Executor
    wanted: int
    picked: claiming.Picked


def take_turn(worker: Worker, *, claim: bool) -> Turn:
    # Admission first: room that an inline job frees from here on must wait for that job's outcome.
    room = _admit(worker) if claim else {}
    ended = [worker.ended[index] for index in range(len(worker.ended))]  # other threads may append
    prefetch = [settling.locks_for([each.finished for each in ended])] if ended else []
    for executor in room:
        if (lanes := claiming.ready_lanes(executor.claim_filter)) not in prefetch:
            prefetch.append(lanes)
    settled, claims = worker.transact(lambda tx: (_settle(tx, ended), _claim(tx, worker, room)), prefetch)
    for _ in ended:
        worker.runs.pop(worker.ended.popleft().run.lease, None)
    turn = _dispatch(worker, claims)
    for each, stored in zip(ended, settled, strict=True):
        _account_for(worker, each, stored)
    return turn


def _admit(worker: Worker) -> dict[Executor, int]:
    """How many jobs each executor may be given."""
    return {executor: executor.capacity() for executor in worker.executors}


def _settle(tx: Tx, ended: list[Ended]) -> list[Settled | None]:
    settled = settling.settle(tx, [each.finished for each in ended]) if ended else []
    for (run, _), stored in zip(ended, settled, strict=True):
        if stored and (run.output or run.notes):
            store_news(tx, run)
        if stored and stored.failed_for_good:
            run.executor.on_failed_for_good(stored.job)
    return settled


def _claim(tx: Tx, worker: Worker, room: dict[Executor, int]) -> list[_Claim]:
    claims: list[_Claim] = []
    for executor, admitted in room.items():
        if wanted := min(admitted, executor.capacity()):  # a failure just settled may have halted it
            if tx.hints or claims:
                tx.flush()  # the pick reads the tallies
            picked = claiming.pick(tx, executor.claim_filter, wanted, executor.sees_jobs)
            claiming.claim(
                tx,
                picked.jobs,
                worker.claimant,
                executor.next_pids(wanted),
                executor.resolve,
                executor.code_of,
            )
            claims.append(_Claim(executor, wanted, picked))
    return claims


def _dispatch(worker: Worker, claims: list[_Claim]) -> Turn:
    started, passed_over = [], False
    for executor, wanted, picked in claims:
        executor.no_ready_jobs = len(picked.jobs) < wanted
        passed_over |= picked.passed_over
        for job in picked.jobs:
            run = Run(job, executor)
            worker.runs[run.lease] = run
            started.append(run)
            executor.start(run)
    return Turn(started, passed_over)


def _account_for(worker: Worker, ended: Ended, settled: Settled | None) -> None:
    run, finished = ended
    if settled:
        run.executor.failures += settled.failed_for_good
        label = events.label(settled)
        worker.sums.add(settled.job, label, run.took_ms, finished.cpu_ms, finished.peak_memory)
        events.announce(settled, run.took_ms)
    else:
        name = f"job {run.lease.job_id} ({run.job['task']})"
        message = f"{name} no longer holds its lease; its outcome is dropped, unless already stored"
        events.say(logging.WARNING, "stale", message, job=str(run.lease.job_id))
