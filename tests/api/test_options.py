"""Every place that takes or shows a job's options agrees with their one declaration."""

import dataclasses
import inspect
import typing

import pytest

import runner
import runner_cli
from runner import JOB_OPTIONS, Cron, JobRecord, Jobs, ScheduleRecord, Task, task
from runner.model.submissions import MapOptions
from tests.api.common import echo, fail, run
from tests.support import cli

NAMES = {option.name for option in JOB_OPTIONS}
SETTINGS = [option for option in JOB_OPTIONS if option.is_setting]
# What a caller writes, and what a record then holds.
SAMPLES = {"count": ("7", 7), "duration": ("2m", 120_000), "size": ("3GB", 3 << 30)}


def parameters(function):
    return set(inspect.signature(function).parameters)


def flags(command):
    return {each.name for each in runner_cli.cli.get_command(None, command).params}


@pytest.mark.parametrize(
    ("call", "names"),
    [
        ("task", parameters(Task)),
        ("task", parameters(typing.get_overloads(task)[1])),
        ("push", parameters(Jobs.push)),
        ("map", set(MapOptions.__annotations__)),
        ("retry", parameters(Jobs.retry)),
        ("retry", parameters(Jobs.retry_all)),
        ("schedule", parameters(Jobs.schedule)),
        ("schedule", parameters(Cron)),
        ("push", flags("push")),
        ("map", flags("map")),
        ("retry", flags("retry") - {"queue"}),  # there it is a filter
        ("schedule", flags("schedule")),
    ],
)
def test_each_signature_has_just_its_declared_options(call, names):
    assert names & NAMES == {option.name for option in JOB_OPTIONS if call in option.calls}


@pytest.mark.parametrize("option", SETTINGS, ids=lambda option: option.name)
def test_a_setting_reaches_the_job_by_every_route(option, manual, clock):
    text, stored = SAMPLES[option.kind]
    given = {option.name: stored}
    dead = run(manual, fail, max_attempts=1)
    manual.retry(dead.id, **given)
    manual.pause("default")
    manual.process([task(name="by cron", cron=[Cron("* * * * *", **given)])(lambda: None)])
    manual.schedule("by call", echo, every="1m", **given)
    cli("schedule", "by command", "echo", "--every", "1m", "--catchup", "one", option.flag, text)
    clock.advance("1m")
    jobs = [
        manual.get(dead.id),
        manual.push(echo, **given),
        manual.push(task(**given)(echo.function)),
        manual.get(cli("push", "echo", option.flag, text).stdout.strip()),
        *manual.map(echo, [1], **given).records(wait=False),
        *manual.tick(),
    ]
    assert [getattr(job, option.name) for job in jobs] == [stored] * 8
    if option.label:
        assert option.show(stored) in cli("show", dead.id).stdout
        assert [getattr(each, option.name) for each in manual.schedules()] == [stored] * 3


def test_the_records_hold_every_labelled_option():
    labelled = {option.name for option in JOB_OPTIONS if option.label}
    for record in (JobRecord, ScheduleRecord):
        assert labelled <= {field.name for field in dataclasses.fields(record)}


@pytest.mark.parametrize("name", ["Jobs", "Batch", "Reports", "Watch"])
def test_each_async_twin_has_every_member_with_the_same_parameters(name):
    plain, twin = getattr(runner, name), getattr(runner, f"Async{name}")
    for member in [each for each in vars(plain) if not each.startswith("_")]:
        assert hasattr(twin, member), member
        if inspect.isfunction(vars(plain)[member]):
            assert parameters(getattr(twin, member)) == parameters(getattr(plain, member)), member
