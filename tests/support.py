"""Helpers for tests that use real processes."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
RUNNER = str(Path(sys.executable).with_name("runner"))


def until(condition, timeout=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout}s: {condition}"
        time.sleep(0.01)
    return value


def require(available, what):
    """Skips a test that needs something this machine lacks, unless skipping is forbidden."""
    if not available:
        (pytest.fail if os.environ.get("RUNNER_TEST_NO_SKIP") else pytest.skip)(f"needs {what}")


def write(path, source):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return str(path)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def cli(*arguments, status=0, input="", **options):
    """Runs a command to its end, and checks its exit status."""
    done = subprocess.run(
        [RUNNER, *map(str, arguments)],
        input=input,
        capture_output=True,
        text=isinstance(input, str),
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def cli_json(*arguments, **options):
    return [json.loads(line) for line in cli(*arguments, "--json", **options).stdout.splitlines()]


class Background:
    """A command in a session of its own, with its output in a file."""

    def __init__(self, command, log, **options):
        self._log = Path(log)
        with open(log, "wb") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.process = subprocess.Popen(
                list(map(str, command)), start_new_session=True, **streams | options
            )
        self.pid = self.process.pid

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def says(self, text, times=1):
        def said():
            ended = self.process.poll() is not None
            found = self.output.count(text) >= times
            assert found or not ended, f"ended without saying {text!r}:\n{self.output}"
            return found

        until(said)
        return self

    def descendants(self):
        try:
            return psutil.Process(self.pid).children(recursive=True) if self.process.poll() is None else []
        except psutil.NoSuchProcess:
            return []

    def wait(self):
        return self.process.wait(60)

    def end(self):
        below = self.descendants()
        self.process.kill()
        self.process.wait()
        try:
            for each in below:
                if each.is_running() and each.status() == psutil.STATUS_STOPPED:
                    each.resume()
            until(lambda: not any(each.is_running() and alive(each.pid) for each in below), 5)
        except (AssertionError, psutil.NoSuchProcess):
            for each in below:
                if each.is_running():
                    each.kill()
