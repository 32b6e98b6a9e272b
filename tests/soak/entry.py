"""The soak's tasks. An input is a token that no other job has."""

import os
import time

from runner import task
from tests.soak.ledger import note

MAX_ATTEMPTS = 3
soaked = task(max_attempts=MAX_ATTEMPTS, retry="5ms")


def begin(token, ctx):
    nonce = os.urandom(6).hex()
    note("run", token, ctx.attempt, nonce)
    return nonce


@soaked
def plain(token, ctx):
    return begin(token, ctx)


@soaked
def slow(token, ctx):
    nonce = begin(token, ctx)
    print(token, flush=True)
    time.sleep(0.03)
    return nonce


@soaked
def raises(token, ctx):
    raise ValueError(begin(token, ctx))


@soaked
def crashes(token, ctx):
    begin(token, ctx)
    os._exit(1)


@soaked
def scheduled(input, ctx):
    return begin(f"at-{ctx.job.scheduled_for}", ctx)


@task(durable=True, max_attempts=MAX_ATTEMPTS, retry="5ms")
def durable(token, ctx):
    nonce = begin(token, ctx)

    def effect(name):
        note("step", token, name, ctx.attempt)
        return ctx.attempt, nonce

    # `effect` carries this attempt's nonce, so the name alone must identify each step.
    note("stored", token, "first", *ctx.step(("first",), effect, "first"))
    ctx.sleep("pause", "5ms")
    ctx.map("children", plain, [f"{token}/{n}" for n in range(2)])
    note("stored", token, "last", *ctx.step(("last",), effect, "last"))
    return nonce
