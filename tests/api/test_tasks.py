import dataclasses
import decimal
import functools
import sys
from pathlib import Path
from typing import Annotated, ClassVar, Optional, TypedDict

import msgspec
import pydantic
import pytest

import runner
from runner import AsyncContext, Context, InvalidValue, Jobs, LeaseLost, task
from tests.api.common import echo, run


@dataclasses.dataclass
class AsDataclass:
    n: int


class AsDict(TypedDict):
    n: int


class AsStruct(msgspec.Struct):
    n: int


class AsModel(pydantic.BaseModel):
    n: int


def test_every_shape_of_handler_runs(manual):
    def logged(function):
        return functools.wraps(function)(lambda *args: function(*args))

    async def coroutine(input, ctx):
        return [input, ctx.attempt]

    shapes = [
        (lambda: "none", "none"),
        (lambda input: input, 7),
        (lambda input, ctx: [input, ctx.attempt], [7, 1]),
        (lambda input, scale=2: input * scale, 14),
        (coroutine, [7, 1]),
        (logged(coroutine), [7, 1]),
        (functools.partial(lambda scale, input: input * scale, 3), 21),
    ]
    for number, (function, result) in enumerate(shapes):
        assert run(manual, task(name=f"shape {number}")(function), 7).result == result


def called(function, value):
    args, kwargs = task(name="t")(function).signature.bind(value, "CTX", has_schema=False)
    return function(*args, **kwargs)


def passed_through(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@pytest.mark.parametrize("wrap", [lambda function: function, passed_through, functools.partial])
@pytest.mark.parametrize(
    ("function", "value", "expected"),
    [
        (lambda ctx: ctx, 7, 7),
        (lambda _: _, 7, 7),
        (lambda x, context: (x, context), 7, (7, "CTX")),
        (lambda x, _: (x, _), 7, (7, "CTX")),
        (lambda x, _ctx=None: (x, _ctx), 7, (7, "CTX")),
        (lambda x, _n=3: (x, _n), 7, (7, 3)),
        (lambda x, scale=2: (x, scale), {"x": 1}, ({"x": 1}, 2)),
        (lambda x=1, scale=2, ctx=None: (x, scale, ctx), 7, (7, 2, "CTX")),
        (lambda x, scale=2, ctx=None, /: (x, scale, ctx), 7, (7, 2, "CTX")),
        (lambda x, *, ctx: (x, ctx), 7, (7, "CTX")),
        (lambda *, x: x, 7, 7),
        (lambda *, x=1: x, 7, 1),
        (lambda *args, ctx: (args, ctx), 7, ((7,), "CTX")),
        (lambda x, **more: (x, more), {"a": 1}, ({"a": 1}, {})),
        (lambda a, b: (a, b), {"b": 2, "a": 1}, (1, 2)),
        (lambda a, b, ctx: (a, b, ctx), {"a": 1, "b": 2}, (1, 2, "CTX")),
        (lambda a, ctx, b: (a, b, ctx), {"a": 1, "b": 2}, (1, 2, "CTX")),
        (lambda a, /, *, b, c=3, d=4: (a, b, c, d), {"a": 1, "b": 2, "d": 5}, (1, 2, 3, 5)),
        (lambda a, b, c=3, d=4, /: (a, b, c, d), {"a": 1, "b": 2, "d": 5}, (1, 2, 3, 5)),
        (lambda a, b, **more: (a, b, more), {"a": 1, "b": 2, "c": 3}, (1, 2, {"c": 3})),
        (functools.partial(lambda a, b: (a, b), b=2), 7, (7, 2)),
        (functools.partial(lambda a, b: (a, b), a=1), 7, (1, 7)),
        (functools.partial(lambda a, context: (a, context), context=2), 7, (7, 2)),
    ],
)
def test_which_parameter_gets_what(function, value, expected, wrap):
    assert called(wrap(function), value) == expected


@pytest.mark.parametrize("wrap", [lambda function: function, passed_through])
def test_an_annotation_marks_the_context(wrap):
    def takes_context(annotation):
        def function(x, c: annotation): ...

        function.__annotations__ = {"c": annotation}
        return task(wrap(function)).takes_context

    optional = Optional  # the linter would rewrite it
    for each in (Context, AsyncContext, Context | None, optional[Context], optional["Context"]):
        assert takes_context(each), each
    for each in (Annotated[Context, 1], "Context", "None | runner.AsyncContext", "t.Optional['Context']"):
        assert takes_context(each), each
    for each in (str, decimal.Context, "decimal.Context", list[Context], "list[Context]", "MyContext"):
        assert not takes_context(each), each

    def first(c: Context): ...
    def third(a: int, b: int, c: runner.Context | None = None): ...

    assert (task(wrap(first)).takes_context, task(wrap(third)).takes_context) == (False, True)


def test_annotations_are_not_evaluated():
    source = "def f(x: Missing, c: Context, n: missing() = 1): ..."
    exec(
        source if sys.version_info >= (3, 14) else f"from __future__ import annotations\n{source}", made := {}
    )
    assert task(made["f"]).takes_context and task(passed_through(made["f"])).takes_context


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ("ann", "is 'ann'"),
        (["ann", "hi"], r"is \['ann', 'hi'\]"),
        ({"to": 1}, "lacks 'subject'"),
        ({"to": 1, "subjct": 2}, "lacks 'subject' and has the unknown 'subjct'"),
        ({"to": 1, "subject": 2, "ctx": 3}, "has the unknown 'ctx'"),
    ],
)
def test_an_input_that_does_not_fit_several_parameters_is_refused(value, problem):
    with pytest.raises(InvalidValue, match=f"keys to, subject, but the input {problem}. .* named ctx"):
        called(lambda to, subject, ctx: 0, value)


def test_open_keywords_take_neither_the_contexts_name_nor_a_number():
    for key in ("ctx", 3):
        with pytest.raises(InvalidValue, match="unknown"):
            called(lambda a, b, ctx, **more: 0, {"a": 1, "b": 2, key: 3})


def test_several_parameters_take_a_dict_or_end_the_job_as_error(manual):
    mail = task(name="mail")(lambda to, subject: f"{to}: {subject}")
    assert run(manual, mail, {"to": "ann", "subject": "hi"}).result == "ann: hi"
    job = run(manual, mail, "ann")
    assert (job.status, job.attempts, job.error.reason) == ("error", 1, "input")
    assert "annotated as Context" in job.error.message


def test_several_parameters_take_the_fields_of_a_schema(manual):
    @dataclasses.dataclass
    class Data:
        limit: ClassVar[int] = 3
        inner: AsDataclass
        m: int = 2

    class Struct(msgspec.Struct):
        inner: AsStruct
        m: int = 2

    class Model(pydantic.BaseModel):
        inner: AsModel
        m: int = 2

    for schema in (Data, Struct, Model):
        typed = task(name=schema.__name__, schema=schema)(lambda inner, m, ctx: [inner.n, m, ctx.attempt])
        assert run(manual, typed, {"inner": {"n": 5}}).result == [5, 2, 1]


def test_a_task_is_named_after_its_function_and_can_be_called():
    assert (echo.name, echo(3)) == ("echo", 3)


def test_what_cannot_be_a_task_is_refused_when_declared():
    def generator(input):
        yield

    async def async_generator(input):
        yield

    for message, declare in [
        ("needs a function", lambda: task("name")),
        ("generator", lambda: task(generator)),
        ("generator", lambda: task(async_generator)),
        ("version", lambda: task(version=2)(len)),
        ("blank", lambda: task(name="")(len)),
        ("not a task", lambda: task(children=[len])(len)),
        ("five fields", lambda: task(cron="* *")(len)),
        ("positive", lambda: task(max_attempts=0)(len)),
    ]:
        with pytest.raises(ValueError, match=message):
            declare()


def test_children_register_recursively_and_names_must_differ(manual):
    middle = task(name="middle", children=[echo])(lambda: 0)
    manual.process([task(name="top", children=[middle, echo])(lambda: 0)])
    job = manual.push(echo, 1)
    assert (job.task, manual.poll(), manual.get(job.id).result) == ("echo", 1, 1)
    with pytest.raises(ValueError, match="two different tasks are named 'echo'"):
        manual.process([task(name="echo")(lambda: 0)])


def test_a_schema_converts_the_input_or_ends_the_job_as_error(manual):
    for schema in (AsDataclass, AsDict, AsStruct, AsModel):
        typed = task(name=schema.__name__, schema=schema)(lambda input: repr(input))
        assert run(manual, typed, {"n": 1}).result == repr(schema(n=1))
        job = run(manual, typed, {"n": "one"})
        assert (job.status, job.attempts, job.error.reason) == ("error", 1, "input")
        assert schema.__name__ in job.error.message and "int" in job.error.message


def test_a_result_that_is_not_json_ends_the_job_as_error(manual):
    job = run(manual, task(name="sets")(lambda: {"seen": range(1)}))
    assert (job.status, job.attempts, job.error.reason) == ("error", 1, "result")
    assert "result['seen'] is of type range" in job.error.message


def test_options_of_the_push_win_over_the_tasks_and_those_over_the_services(db, clock):
    declared = task(name="t", retry={"base_ms": 2, "factor": 5}, timeout_ms="1h", memory="1GB")(lambda: 0)
    defaults = {"max_attempts": 9, "base_ms": 1, "factor": 4}
    with Jobs.open(service=False, clock=clock, retry=defaults) as jobs:
        job = run(jobs, declared, retry={"base_ms": 3}, memory="2GB")
    assert dataclasses.astuple(job.backoff) == (9, 3, 5, 300_000, False)
    assert (job.max_attempts, job.timeout_ms, job.memory) == (9, 3_600_000, 2 << 30)


def test_what_the_push_left_unset_comes_from_the_task_at_each_claim(manual, clock):
    job = manual.push(task(name="t", max_attempts=2)(lambda: 0), retry="1s")
    for limit, status in ((7, "pending"), (4, "pending"), (3, "dead")):
        version = task(name="t", max_attempts=limit)(lambda: 1 / 0)
        with Jobs.open(service=False, clock=clock, tasks=[version]) as jobs:
            jobs.poll()
        assert (manual.get(job.id).max_attempts, manual.get(job.id).status) == (limit, status)
        clock.advance("1s")


def test_the_context(manual):
    kept = []

    @task
    def looks(input, ctx):
        kept.append(ctx)
        for done in range(1001):
            ctx.progress(done, 1000)
        follower = ctx.jobs.push("other", ctx.job.id)
        return [ctx.job.status, ctx.job.input, ctx.attempt, ctx.scheduled_for, ctx.cancelled, follower.id]

    job = run(manual, looks, 5)
    assert job.result[:5] == ["running", 5, 1, None, False]
    assert job.progress == {"done": 1000, "total": 1000}
    assert manual.get(job.result[5]).input == job.id
    with pytest.raises(LeaseLost):
        kept[0].jobs.push("late")


def test_atomic_path_gives_a_whole_file_or_none(manual):
    abandoned = []

    @task(retry=0)
    def writes(input, ctx):
        if ctx.attempt == 1:  # as a kill would, this leaves the draft behind
            abandoned.append(ctx.atomic_path("out/a.txt"))
            abandoned[0].__enter__().write_text("half")
            raise RuntimeError
        assert not list(Path("out").iterdir())
        with ctx.atomic_path("out/a.txt") as path:
            path.write_text(f"attempt {ctx.attempt}")
            if ctx.attempt == 2:
                raise RuntimeError

    assert run(manual, writes).status == "done"
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"a.txt": "attempt 3"}
