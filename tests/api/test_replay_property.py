"""Random durable programs, replayed in other orders and through crashes."""

import asyncio
import itertools
import random
from collections import Counter

import pytest

from runner import task
from runner.model import outcomes
from tests.api.common import echo


class World:
    """What lies outside the handler. It is a global, so no step's closure carries it."""

    def reset(self, seed):
        self.random = random.Random(seed)
        self.finished, self.failures = Counter(), Counter()
        self.crashes_left = self.random.randrange(4)


WORLD = World()


class Uncopyable(Exception):
    def __init__(self):
        self.response = object()


def effect(label, item):
    """Some calls fail once, and some of those with an error that cannot be stored."""
    luck = random.Random(f"{label} {item}").random()
    if luck < 0.3 and not WORLD.failures[label, item]:
        WORLD.failures[label, item] += 1
        raise Uncopyable if luck < 0.15 else KeyError(item)
    WORLD.finished[label, item] += 1
    return f"{label}({item})"


def maybe_crash(ctx):
    if WORLD.crashes_left and WORLD.random.random() < 0.15:
        WORLD.crashes_left -= 1
        ctx._state.stop(outcomes.Released())  # what the store sees of a kill


async def dawdle():
    for _ in range(WORLD.random.choice([0, 1, 3, 30])):
        await asyncio.sleep(0)


async def chain(ctx, block, item, may_crash):
    """A few steps on one item, each fed by the last, and each tried until it succeeds."""
    value = item
    for name in block["steps"]:
        await dawdle()
        label = f"{block['id']}.{name}"
        while True:
            try:
                got = await ctx.step(name, effect, label, value)
                break
            except (KeyError, Uncopyable):
                pass
        assert got == f"{label}({value})"
        value = got
        if may_crash:
            maybe_crash(ctx)
    return value


@task(durable=True, children=[echo], max_attempts=1)
async def interpret(program, ctx):
    out = {}
    for block in program:
        items = [f"{block['id']}-{n}" for n in range(block["size"])]
        if block["kind"] != "sorted":
            WORLD.random.shuffle(items)
        if block["kind"] == "gather":
            found = await asyncio.gather(*(chain(ctx, block, item, True) for item in items))
        elif block["kind"] == "map":
            found = [child.result for child in await ctx.map("children", echo, items)]
        else:  # a reordered loop that is cut short may stop, so only a sorted one crashes inside
            found = [await chain(ctx, block, item, block["kind"] == "sorted") for item in items]
        out.update(zip(items, found, strict=True))
        maybe_crash(ctx)
        if block["parks"]:
            await ctx.sleep("rest", "1s")
    return out


def expected(program):
    out = {}
    for block in program:
        for item in (f"{block['id']}-{n}" for n in range(block["size"])):
            steps = [] if block["kind"] == "map" else block["steps"]
            *_, out[item] = itertools.accumulate(
                steps, lambda v, s, b=block: f"{b['id']}.{s}({v})", initial=item
            )
    return out


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in (0, 20)], ids=str)
def test_no_wrong_value_no_repeat_and_no_needless_stop(manual, clock, seeds):
    manual.process([interpret])
    for seed in seeds:
        WORLD.reset(seed)
        draw = WORLD.random
        program = [
            {
                "id": number,
                "kind": draw.choice(["sorted", "shuffled", "gather", "gather", "map"]),
                "size": draw.randint(1, 4),
                "steps": draw.sample("abc", draw.randint(1, 3)),
                "parks": draw.random() < 0.5,
            }
            for number in range(draw.randint(1, 5))
        ]
        id = manual.push(interpret, program).id
        while manual.poll() and not manual.get(id).status.terminal:
            clock.advance("1s")
        job = manual.get(id)
        assert (job.error, job.result) == (None, expected(program)), seed
        assert set(WORLD.finished.values()) <= {1}, seed
