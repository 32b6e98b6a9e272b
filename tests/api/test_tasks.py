import dataclasses
import functools
from pathlib import Path
from typing import TypedDict

import msgspec
import pydantic
import pytest

from runner import Jobs, LeaseLost, task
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
        ("must take", lambda: task(lambda a, b, c: 0)),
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
