"""What tells two calls of one name apart, and what must not."""

import array
import asyncio
import functools
import io
import operator
from dataclasses import dataclass
from datetime import date
from types import MappingProxyType, ModuleType

import pydantic
import pytest

from runner import Jobs, task
from tests.api.common import echo, run
from tests.api.test_replay import NAMES, note, order, ran, resume


class Loose(pydantic.BaseModel, extra="allow"):
    pass


class Slotted:
    __slots__ = ("__name",)

    def __init__(self, name):
        self.__name = name

    def charge(self):
        return note(self.__name)


class Day(date):
    pass


def on_behalf_of(name):
    def decorate(function):
        return functools.wraps(function)(lambda: function(name))

    return decorate


def plugin(name):
    module = ModuleType(f"plugin_{name}")
    module.note, module.NAME = note, name
    exec("def run(): return note(NAME)", vars(module))
    return module


LAMBDAS = {"ann": lambda: note("ann"), "bob": lambda: note("bob"), "cy": lambda: note("cy")}
CALLS = {
    "lambdas that carry nothing": lambda n: (LAMBDAS[n],),
    "namesakes in modules": lambda n: (plugin(n).run,),
    "decorated on the spot": lambda n: (on_behalf_of(n)(note),),
    "extra fields": lambda n: (lambda m: note(m.who), Loose(who=n)),
    "private slot": lambda n: (Slotted(n).charge,),
    "subclass of a value": lambda n: (lambda d: note(NAMES[d.day - 1]), Day(2030, 1, NAMES.index(n) + 1)),
    "keys": lambda n: (lambda v: note(*v), {n: 1}.keys()),
    "values": lambda n: (lambda v: note(*v), {1: n}.values()),
    "items": lambda n: (lambda v: note(dict(v)[1]), {1: n}.items()),
    "proxy": lambda n: (lambda v: note(v[1]), MappingProxyType({1: n})),
    "array": lambda n: (lambda a: note(a.tobytes().decode()), array.array("B", n.encode())),
    "memoryview": lambda n: (lambda v: note(bytes(v).decode()), memoryview(n.encode())),
    "bytes in memory": lambda n: (lambda f: note(f.read().decode()), io.BytesIO(n.encode())),
    "text in memory": lambda n: (lambda f: note(f.read()), io.StringIO(n)),
    "getter": lambda n: (lambda get: note(get(NAMES)), operator.itemgetter(NAMES.index(n))),
}


@pytest.mark.parametrize("how", CALLS)
def test_a_reordered_loop_gets_its_own_values(client, how):
    @task(durable=True)
    def loop(_, ctx):
        out = {n: ctx.step("charge", *CALLS[how](n)) for n in order(ctx)}
        return [out, ctx.wait_for_signal("go")][0]

    assert (resume(client, run(client, loop)).result, ran()) == ({n: n for n in NAMES}, NAMES)


def test_a_loop_over_lambdas_that_was_cut_short_stops(client):
    @task(durable=True, retry=0)
    def loop(_, ctx):
        for n in order(ctx):
            assert ctx.step("charge", LAMBDAS[n]) == n and ctx.attempt > 1

    assert (run(client, loop).error.reason, ran()) == ("replay", ["ann"])


@pytest.mark.parametrize("version", [None, "1"])
def test_an_edited_lambda_is_the_same_call(client, version):
    def deployed(text):
        space = {"note": note}
        exec(f"def t(_, ctx): return ctx.step('s', lambda: note({text!r})), ctx.wait_for_signal('go')", space)
        return task(durable=True, version=version)(space["t"])

    job = run(client, deployed("old"))
    with Jobs.open(service=False, tasks=[deployed("new")]) as newer:
        assert (resume(newer, job).result, ran()) == (["old", None], ["old"])


def test_the_records_of_a_map_named_by_a_tuple_line_up_where_the_inputs_are_the_same(manual):
    @task(durable=True, children=[echo])
    def maps(_, ctx):
        names = [*order(ctx), f"token {len(ctx.jobs.attempts(ctx.job.id))}"]
        return {n: each.result for n, each in zip(names, ctx.map(("m", 1), echo, names), strict=True)}

    assert run(manual, maps).result == {**{n: n for n in NAMES}, "token 2": "token 1"}


class Session:
    def __init__(self):
        self.calls = 0

    def send(self, name):
        self.calls += 1
        return note(name)

    async def send_slowly(self, name):
        self.calls += 1
        await asyncio.sleep(0)
        return note(name)


@dataclass
class Order:
    name: str
    session: Session

    def send(self):
        return self.session.send(self.name)


def test_what_a_step_changes_inside_an_argument_does_not_trouble_the_replay(client):
    @task(durable=True)
    def sends(_, ctx):
        session = Session()
        return [[ctx.step("send", Order(n, session).send) for n in NAMES], ctx.wait_for_signal("go")][0]

    assert (resume(client, run(client, sends)).result, ran()) == (NAMES, NAMES)


def test_what_a_running_step_changes_does_not_trouble_the_replay(client):
    @task(durable=True)
    async def sends(_, ctx):
        session = Session()
        out = await asyncio.gather(*(ctx.step("send", session.send_slowly, n) for n in NAMES))
        await ctx.step("send", session.send_slowly, "last")
        return [out, await ctx.wait_for_signal("go")][0]

    assert (resume(client, run(client, sends)).result, ran()) == (NAMES, [*NAMES, "last"])


def test_what_an_outer_step_changes_counts_for_the_steps_inside_it(client):
    @task(durable=True)
    def nests(_, ctx):
        current = {}

        def outer():
            out = {}
            for current["name"] in order(ctx):
                out[current["name"]] = ctx.step("charge", lambda: note(current["name"]))
            return [out, ctx.wait_for_signal("go")][0]

        return ctx.step("outer", outer)

    assert (resume(client, run(client, nests)).result, ran()) == ({n: n for n in NAMES}, NAMES)


def test_objects_that_hold_each_other_replay(client):
    @task(durable=True)
    def walks(_, ctx):
        first, second = Session(), Session()
        first.other, second.other, second.calls = second, first, 1
        out = [ctx.step("count", lambda each: each.calls, each) for each in (first, second, first)]
        return [out, ctx.wait_for_signal("go")][0]

    assert resume(client, run(client, walks)).result == [0, 1, 0]


@pytest.mark.parametrize("held", [lambda session: session, lambda session: Order("ann", session)])
def test_a_handler_may_repeat_what_a_step_changed(manual, held):
    def advance(given):
        session = getattr(given, "session", given)
        session.calls += 1
        return note(session.calls)

    @task(durable=True)
    def pages(_, ctx):
        session = Session()
        for _ in range(2):
            for _ in range(2):
                session.calls = ctx.step("page", advance, held(session))
            ctx.wait_for_signal("go")
        return session.calls

    assert (resume(manual, resume(manual, run(manual, pages))).result, ran()) == (4, list("1234"))
