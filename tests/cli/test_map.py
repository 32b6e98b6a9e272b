import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import RUNNER, cli, until


def printed(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def inputs(client, *arguments, **options):
    name = os.fsdecode(cli("map", "echo", *arguments, **options).stdout).strip()
    return [job.input for job in client.batch(name).records(wait=False)]


def test_results_follow_this_calls_inputs(db, entry):
    run = ["map", "gated", "--batch", "jan", "--entry", entry]
    assert printed(cli(*run, input="a\nb\n")) == ["a", "b"]
    assert printed(cli(*run, input="c\nb\na\nb\n")) == ["c", "b", "a", "b"]
    assert sorted(Path("runs").read_text().split()) == ["a", "b", "b", "c"]


def test_a_failed_item_prints_null_and_is_named(entry):
    done = cli(
        "map", "parse", "1", "x", "3", "--entry", entry, "--max-attempts", 2, "--retry", "20ms", status=1
    )
    assert printed(done) == [1, None, 3]
    assert "retrying in 20ms" in done.stderr and '(parse "x") is dead' in done.stderr


def test_a_failure_is_told_before_its_back_off(entry, background):
    background(RUNNER, "map", "parse", "x", "--entry", entry).says("retrying in 30s")


def test_ctrl_c_then_the_same_command_resumes(entry, background):
    command = ["map", "gated", "a", "slow", "c", "--batch", "jan", "--entry", entry, "--size", 1]
    first = background(RUNNER, *command)
    until(lambda: Path("runs").exists() and "slow" in Path("runs").read_text())
    first.process.send_signal(signal.SIGINT)
    first.says("waiting up to 25s").process.send_signal(signal.SIGINT)
    assert (
        first.wait() == 1 and "the same command resumes" in first.output and "Traceback" not in first.output
    )
    Path("open").touch()
    assert printed(cli(*command)) == ["a", "slow", "c"]
    assert Path("runs").read_text().split() == ["a", "slow", "slow", "c"]


def test_halt_after_leaves_the_rest_to_be_resumed(entry, client):
    command = ["map", "parse", "1", "x", "y", "4", "5", "--batch", "jan", "--entry", entry, "--size", 1]
    done = cli(*command, "--max-attempts", 1, "--halt-after", 2, status=1)
    stats = client.batch("jan").stats()
    assert "halted after 2 failures" in done.stderr and (stats.done, stats.dead, stats.pending) == (1, 2, 2)
    assert printed(cli(*command, status=1)) == [1, None, None, 4, 5]


def test_its_pool_leaves_other_batches_alone(entry, client):
    other = client.map("echo", range(5))
    assert printed(cli("map", "echo", "a", "--entry", entry)) == ["a"]
    assert other.stats().pending == 5


def test_names_that_are_not_utf8_arrive_intact(client):
    name = b"caf\xe9 \n.csv"
    assert [os.fsencode(each) for each in inputs(client, "-0", input=name + b"\0b\0")] == [name, b"b"]
    assert os.fsencode(inputs(client, input=b"caf\xe9\n")[0]) == b"caf\xe9"


TABLE = [{"name": "Zoë", "note": "a, b"}, {"name": "Bo", "note": ""}]
CLEAN = 'name,note\nZoë,"a, b"\nBo,\n'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", CLEAN.encode(), TABLE),
        ("a.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), TABLE),
        ("a.csv", CLEAN.replace("\n", "\r").rstrip().encode(), TABLE),
        ("a.tsv", "name\tnote\r\nZoë\ta, b\r\nBo\t\r\n".encode("utf-16"), TABLE),
        ("a.csv", "\nname;note;\n\nZoë;a, b;\n;;\nBo;;\n\n".encode(), TABLE),
        ("a.csv", "sep=;\nname;note\nZoë;a, b\nBo;\n".encode(), TABLE),
        ("a.csv", 'name, note\nZoë, "a, b"\nBo, \n'.encode(), TABLE),
        ("a.csv", b"path\na b\nc;d\n", [{"path": "a b"}, {"path": "c;d"}]),
        ("a.csv", b"#TYPE System.IO.FileInfo\n" + CLEAN.encode(), TABLE),
        ("a.csv", b'id;"w, h"\n1;"2, 3"\n', [{"id": "1", "w, h": "2, 3"}]),
        ("a.tsv", b"id\tw,h,d\n1\t2,3,4\n", [{"id": "1", "w,h,d": "2,3,4"}]),
        ("a.txt", "a\n".encode("utf-8-sig") * 2, ["a", "a"]),
        ("a.txt", "é \r\n\r\nb".encode("utf-16"), ["é", "b"]),
        ("a.jsonl", '{"a": 1}\r\n\r\n[2]'.encode("utf-8-sig"), [{"a": 1}, [2]]),
    ],
)
def test_files_as_people_save_them(name, content, expected, client):
    Path(name).write_bytes(content)
    assert inputs(client, "--from", name) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"January\nname,note\na,b\n", "if line 1 is a title"),
        ("a.csv", b"January\nname;note\na;b\n", "if line 1 is a title"),
        ("a.csv", b"January,\nname,note\na,b\n", "if line 1 is a title"),
        ("a.csv", b"a,b\n" + b"1,2\n" * 12_000 + b"3\n", "line 12002 has 1 field"),
        ("a.csv", b"a,a\n1,2\n", "'a' twice"),
        ("a.csv", b'a,b\n1,"2\n3,4\n', "line 2 is not valid CSV"),
        ("a.csv", b"a,b;c\n1,2;3\n", "--delimiter"),
        ("a.csv", b"id;w,h,d\n1;2,3,4\n", "--delimiter"),
        ("a.csv", b",a,b\n0,1,2\n", "a data frame's index"),
        ("a.csv", CLEAN.encode("utf-8-sig") * 2, "line 4 repeats the header"),
        ("a.csv", CLEAN.encode("cp1252"), "line 2 is not UTF-8"),
        ("a.txt", "a\nb".encode("utf-16-le"), "line 1 holds a NUL"),
        ("a.jsonl", b"1\n" * 12_000 + b"{\n", "line 12001 is not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_file_names_its_line_and_submits_nothing(name, content, cause, client):
    Path(name).write_bytes(content)
    assert cause in cli("map", "echo", "--from", name, status=2).stderr
    assert client.list() == []


def test_a_delimiter_means_csv(client):
    assert inputs(client, "--delimiter", ";", input="a;b\n1;2\n") == [{"a": "1", "b": "2"}]


def test_resuming_says_that_new_options_spare_earlier_jobs():
    command = ["map", "echo", "a", "--batch", "jan"]
    assert "keep the options" not in cli(*command).stderr + cli(*command).stderr
    assert "keep the options" in cli(*command, "--memory", "1GB").stderr


@pytest.mark.parametrize(("last", "status"), [("1", 0), ("x", 1)])
@pytest.mark.parametrize("before", [0, 20])
def test_the_status_stands_though_nobody_reads_the_results(entry, background, before, last, status):
    reader, writer = os.pipe()
    os.close(reader)
    items = ["9" * 1000] * before + [last]
    mapping = background(RUNNER, "map", "parse", *items, "--entry", entry, "--max-attempts", 1, stdout=writer)
    os.close(writer)
    assert mapping.wait() == status and "Traceback" not in mapping.output
