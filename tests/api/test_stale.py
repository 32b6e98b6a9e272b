"""Mapping again into a named batch never passes off an old result as a new one."""

import os
from pathlib import Path

import pytest

from runner import BatchNotFound, Conflict, Jobs, task
from runner.store.transitions import pruning
from tests.api.common import echo, query, run
from tests.support import cli, write


def results(jobs, handler, inputs, **options):
    if handler.name not in jobs._backend.catalog.tasks:
        jobs.process([handler])
    batch = jobs.map(handler, inputs, batch="b", **options)
    jobs.poll()
    return list(batch.results())


@task
def size(input):
    return len(Path(input["path"] if isinstance(input, dict) else input).read_text())


def test_a_changed_file_stops_the_map_until_it_is_answered(manual):
    inputs = [write("a", "1"), {"path": write("b", "22")}, write("c", "333")]
    assert results(manual, size, inputs) == [1, 2, 3]
    write("a", "4444")
    write("b", "55555")
    with pytest.raises(Conflict, match=r"2 results are stale: an input file has changed for 2, such as 'a'"):
        manual.map(size, [write("new", "x"), *inputs], batch="b")
    assert manual.stats().value.total == manual.stats().value.done == 3
    assert results(manual, size, ["c"]) == [3]  # the others are not asked for
    assert results(manual, size, ["a"], stale="keep") == results(manual, size, ["a"]) == [1]
    assert results(manual, size, inputs, stale="redo") == results(manual, size, inputs) == [1, 5, 3]
    assert [len(manual.attempts(job.id)) for job in manual.batch("b").records()] == [1, 2, 1]
    os.remove("c")
    with pytest.raises(Conflict, match="1 result is stale"):
        manual.map(size, inputs, batch="b")


def test_a_handler_may_rewrite_move_or_delete_its_input_and_make_its_output(manual):
    @task
    def changes(input):
        how, path, output = input
        Path(output).write_text("made")
        {"rewrite": lambda: write(path, "longer"), "move": lambda: os.rename(path, "moved")}.get(
            how, lambda: os.remove(path)
        )()

    inputs = [[how, write(how + ".in", "x"), how + ".out"] for how in ("rewrite", "move", "delete")]
    results(manual, changes, inputs)
    write("move.out", "edited")
    assert manual.map(changes, inputs, batch="b").added == 0
    write("delete.in", "another")
    with pytest.raises(Conflict, match=r"delete\.in"):
        manual.map(changes, inputs, batch="b")


def test_changed_code_is_stale_and_keep_is_remembered(manual):
    one, two, three = (task(name="f")(f) for f in (lambda n: n + 1, lambda n: n + 2, lambda n: n + 3))
    assert results(manual, one, [10]) == [11]
    with pytest.raises(Conflict, match="code has changed for 1"):
        manual.map(two, [10, 20], batch="b")
    assert results(manual, two, [10, 20], stale="keep") == results(manual, two, [10, 20]) == [11, 22]
    assert len({job.code for job in manual.batch("b").records()}) == 2
    with pytest.raises(Conflict, match="2 results are stale"):
        manual.map(three, [10, 20], batch="b")
    assert results(manual, three, [10, 20], stale="redo") == [13, 23]


def test_a_version_stands_in_for_the_code(manual):
    assert results(manual, task(name="f", version="1")(lambda n: n), [1]) == [1]
    assert results(manual, task(name="f", version="1")(lambda n: -n), [1]) == [1]
    assert results(manual, task(name="f", version="2")(lambda n: -n), [1], stale="redo") == [-1]


def test_the_command_asks_before_it_runs_anything(db):
    source = "from runner import task\n@task\ndef f(x):\n    return x * {}\n"
    command = ["map", "f", "a", "--batch", "b", "--entry", "h.py"]
    write("h.py", source.format(2))
    assert cli(*command).stdout == '"aa"\n'
    write("h.py", "# a comment\n" + source.format(2))
    assert cli(*command).stdout == '"aa"\n'
    cli("map", "f", "z", "--batch", "b")
    write("h.py", source.format(3))
    refused = cli(*command, status=2)
    assert refused.stdout == "" and "--stale redo" in refused.stderr
    assert "pending" in cli("list", "--limit", 1).stdout
    assert cli(*command, "--stale", "redo").stdout == '"aaa"\n'
    assert cli("retry", "--batch", "b", "--redo").stdout == "retried 2 jobs\n"


def test_a_redo_clears_steps_and_children(manual):
    @task(durable=True, children=[echo])
    def parent(_, ctx):
        text = ctx.step("read", Path("text").read_text)
        return ctx.map("m", echo, [text * 2000])[0].result

    manual.process([parent])
    write("text", "a")
    batch = manual.map(parent, [None], batch="b")
    manual.poll()
    write("text", "b")
    assert (batch.retry(), batch.retry(redo=True), manual.stats().value.total) == (0, 1, 1)
    manual.poll()
    assert (list(batch.results()), manual.stats().value.total) == (["b" * 2000], 2)


def test_a_batch_is_pruned_whole_or_not_at_all(manual, clock):
    results(manual, echo, ["a", "b"])
    single = run(manual, echo)
    clock.advance("1h")
    results(manual, echo, ["a", "b", "c"])
    manual.map(echo, [1], batch="other")
    manual.poll()
    assert (manual.prune("30m"), manual.get(single.id)) == (1, None)
    assert list(manual.batch("b").results()) == ["a", "b", "c"]
    assert (manual.prune("30m", batch="b"), manual.prune(batch="b")) == (0, 3)
    assert [each.name for each in manual.reports.overview().batches] == ["other"]


def test_a_prune_that_was_cut_short_leaves_no_part_of_a_batch(manual):
    results(manual, echo, [1, 2])
    manual._store.run(pruning.mark_batch, manual._store.run(pruning.finished_batch, "b", 2**60))
    with pytest.raises(BatchNotFound):
        manual.batch("b")
    assert manual.retry_all(batch="b", redo=True) == 0
    assert manual.map(echo, [2], batch="b").added == 1
    assert len(query(manual, "SELECT id FROM jobs")) == 1


def test_a_key_that_another_task_holds_is_a_conflict(manual):
    first = manual.push("mail", key="k")
    assert (first.deduplicated, manual.push("mail", key="k").deduplicated) == (False, True)
    with pytest.raises(Conflict, match=f"job {first.id} of another task, 'mail'"):
        manual.push("charge", key="k")


def test_the_jobs_fixture_is_the_default_store(jobs, jobs_clock):
    jobs_clock.advance("30d")
    with Jobs.open() as under_test:
        job = under_test.push(echo, delay="1h")
    assert jobs.list() == [job] and jobs.stats().value.scheduled == 1 and not Path(".runner").exists()
