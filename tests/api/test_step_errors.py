"""A step's error that the handler catches is part of the job's history."""

import contextlib
import subprocess

import pydantic
import pytest

from runner import task
from tests.api.common import run


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined with {code}")
        self.code = code


def flaky(ran, error):
    """Fails the first time that it is given "b"."""

    def effect(item):
        ran.append(item)
        if item == "b" and ran.count("b") == 1:
            raise error
        return item.upper()

    return effect


def test_a_caught_error_is_replayed_after_a_park(manual, clock):
    effect = flaky(ran := [], Declined(code=51))

    @task(durable=True)
    def charges(input, ctx):
        seen = []
        for item in "abc":
            try:
                seen.append(ctx.step("charge", effect, item))
            except Declined as error:
                seen.append([str(error), error.code])
        ctx.sleep("rest", "1s")
        return seen

    job = run(manual, charges)
    clock.advance("1s")
    manual.poll()
    assert (manual.get(job.id).result, ran) == (["A", ["declined with 51", 51], "C"], ["a", "b", "c"])
    assert [step.kind for step in manual.reports.steps(job.id)] == ["step", "raised", "step", "sleep"]


def test_a_replayed_error_keeps_its_fields(manual):
    @task(durable=True, retry=0)
    def opens(input, ctx):
        seen = []
        try:
            ctx.step("open", open, "missing")
        except FileNotFoundError as error:
            seen += [error.errno, error.filename, str(error)]
        try:
            ctx.step("run", subprocess.run, ["false"], check=True)
        except subprocess.CalledProcessError as error:
            seen += [error.returncode, str(error)]
        views.append(seen)
        ctx.wait_for_signal("go")

    views = []
    manual.signal(run(manual, opens).id, "go")
    manual.poll()
    assert len(views) == 2 and views[0] == views[1]


def test_a_retry_loop_keeps_the_value_that_it_got(manual):
    effect = flaky(ran := [], OSError("busy"))

    @task(durable=True, retry=0)
    def insists(input, ctx):
        while True:
            try:
                value = ctx.step("send", effect, "b")
                break
            except OSError:
                pass
        assert ctx.attempt > 1
        return value

    assert (run(manual, insists).result, ran) == ("B", ["b", "b"])


def test_an_error_that_fails_the_attempt_is_tried_again(manual):
    effect = flaky(ran := [], OSError("busy"))

    @task(durable=True, retry=0)
    def notifies(input, ctx):
        try:
            return ctx.step("send", effect, "b")
        except OSError:
            ctx.step("alert", ran.append, "alert")
            raise

    assert (run(manual, notifies).result, ran) == ("B", ["b", "alert", "b"])


@pytest.mark.parametrize(
    ("step", "look"),
    [
        (lambda: pydantic.TypeAdapter(int).validate_python("x"), lambda error: error.error_count()),
        (
            lambda: subprocess.check_output("echo 1; false", shell=True),
            lambda error: error.output.count(b"1"),
        ),
    ],
)
def test_an_error_that_cannot_be_copied_whole_is_raised_for_real(manual, step, look):
    @task(durable=True, max_attempts=1)
    def looks(input, ctx):
        try:
            ctx.step("check", step)
        except Exception as error:
            return ctx.wait_for_signal("go") + look(error)

    manual.signal((job := run(manual, looks)).id, "go", 1)
    manual.poll()
    assert manual.get(job.id).result == 2


@pytest.mark.parametrize("cause", ["drain", "cancel"])
def test_an_error_that_a_stop_caused_is_not_replayed(manual, cause):
    runs = []

    @task(durable=True, max_attempts=1)
    def tidies(input, ctx):
        def work():
            runs.append(ctx.attempt)
            if len(runs) == 1:
                manual._backend.worker.draining = cause == "drain"
                if cause == "cancel":
                    manual.cancel(ctx.job.id)
                raise OSError("interrupted")

        try:
            ctx.step("work", work)
        finally:
            ctx.step("tidy", int)

    manual.retry((job := run(manual, tidies)).id)
    manual.poll()
    assert (manual.get(job.id).status, runs) == ("done", [1, 1])


def test_a_value_that_follows_an_unstored_error_is_kept(manual):
    effect = flaky(ran := [], OSError(object()))

    @task(durable=True)
    def pays(input, ctx):
        with contextlib.suppress(OSError):
            ctx.step("pay", effect, "b")
        return [ctx.wait_for_signal("go") for _ in range(2)]

    job = run(manual, pays)
    for _ in range(2):
        manual.signal(job.id, "go")
        manual.poll()
    assert (manual.get(job.id).status, ran) == ("done", ["b", "b"])
