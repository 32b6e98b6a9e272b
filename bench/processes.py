"""Starting processes, watching them, and ending them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
RUNNER = str(Path(sys.executable).with_name("runner"))


def entry(workload):
    return f"bench.workloads.{workload}"


def workers(store, workload, *options, size=2):
    return Process([RUNNER, "workers", "--db", store, "--entry", entry(workload), "--size", size, *options])


def calling(function, *arguments):
    """The command that calls a function in a new interpreter."""
    return [sys.executable, "-m", "bench.call", function.__module__, function.__name__, json.dumps(arguments)]


def call(function, *arguments):
    return json.loads(output(calling(function, *arguments)))


def output(command, input=""):
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def timed(function, *arguments):
    """The seconds that a call took, and its value."""
    start = time.monotonic()
    value = function(*arguments)
    return time.monotonic() - start, value


def command_ms(command):
    return timed(output, command)[0] * 1000


def expect(found, wanted, what):
    if found != wanted:
        raise RuntimeError(f"{what}: expected {str(wanted)[:200]}, found {str(found)[:200]}")


def peak_mb(pid):
    # Not ru_maxrss, which starts at that of the process that launched this one.
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


class Process:
    """A command that runs, with its output in a file, until the end of a `with` block."""

    def __init__(self, command):
        self._command = [str(word) for word in command]

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        self._popen = subprocess.Popen(self._command, start_new_session=True, **streams)
        self.pid = self._popen.pid
        return self

    def __exit__(self, *_):
        tree = self.tree()
        # It leads its own group and has not been reaped, so the id cannot be anyone else's.
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        for each in tree:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self._popen.wait()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def tree(self):
        root = psutil.Process(self.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self):
        # The usual counters tick every 10 ms, which is too coarse for an idle process.
        files = (file for each in self.tree() for file in Path(f"/proc/{each.pid}/task").glob("*/schedstat"))
        return sum(int(file.read_text().split()[0]) for file in files) / 1e9

    def pss_mb(self):
        """Freezes its tree for good, and returns its memory, with each shared page counted once."""
        total = 0
        for each in (tree := self.tree()):
            with suppress(psutil.NoSuchProcess):
                each.suspend()  # so that none ends before it is counted
        for each in tree:
            with suppress(psutil.NoSuchProcess):
                total += each.memory_full_info().pss
        return total / 1e6

    def until(self, condition, timeout=60):
        """The first true value of `condition()`. It looks seldom, to leave the CPU to the race."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if (ended and ended.si_status) or time.monotonic() > deadline:
                raise RuntimeError(f"{self._command} {'ended' if ended else 'stalled'}:\n{self.log[-2000:]}")
            time.sleep(0.03)
        return value

    def ready(self):
        self.until(lambda: "loaded" in self.log)

    def stamps(self, path, count):
        """Waits for `count` jobs to have stamped a file, and returns the time and pid of each."""
        file = Path(path)
        self.until(lambda: file.exists() and file.read_text().count("\n") >= count)
        return sorted((float(at), int(pid)) for at, pid in map(str.split, file.read_text().splitlines()))
