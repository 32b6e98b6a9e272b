"""The views that need a terminal, on a real one of 80 columns."""

import fcntl
import os
import pty
import re
import signal
import termios

import pytest

from tests.support import RUNNER, until


@pytest.fixture
def terminal(background):
    near, far = pty.openpty()
    termios.tcsetwinsize(far, (30, 80))
    os.set_blocking(near, False)
    seen = bytearray()

    def screen():
        try:
            seen.extend(os.read(near, 1 << 16))
        except BlockingIOError:
            pass
        return seen.decode(errors="replace")

    env = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "80"}
    yield (
        lambda *command, **streams: background(RUNNER, *command, env=env, **{"stderr": far, **streams}),
        screen,
        far,
    )
    os.close(near)
    os.close(far)


def test_the_live_view_shows_progress_and_failures_as_text(terminal, entry, worker, client):
    start, screen, tty = terminal
    client.push("refuse", "[red]\x1b]0;x\x07")
    client.map("gated", ["slow"], batch="[bold]jan")
    worker(entry, "--size", 1)
    watching = start("status", "--watch", stdout=tty)
    until(lambda: all(each in screen() for each in ("25%", "[bold]jan", "[red]\\x1b]0;x", "1/1 slots busy")))
    watching.process.send_signal(signal.SIGINT)
    assert watching.wait() == 0 and "\x1b]" not in screen()
    lines = re.sub(
        r"\x1b\[[0-9;?]*[a-zA-Z]", lambda code: "\n" if code[0].endswith("H") else "", screen()
    ).splitlines()
    assert max(map(len, lines)) <= 80


def test_map_draws_a_bar_and_keeps_stdout_for_results(terminal, entry):
    start, screen, _ = terminal
    mapping = start("map", "parse", "1", "x", "--entry", entry, "--max-attempts", 1)
    until(lambda: "2/2, 1 failed" in screen() and "━" in screen())
    assert mapping.wait() == 1 and mapping.output == "1\nnull\n"


def test_closing_the_terminal_stops_the_pool(entry, background, client):
    near, far = pty.openpty()
    command = RUNNER, "map", "gated", "slow", "--entry", entry, "--grace", "0s"
    mapping = background(
        *command, stdin=far, stderr=far, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    )
    os.close(far)
    until(lambda: os.path.exists("runs"))
    os.close(near)
    assert mapping.wait() != 0
    assert [(job.status, job.attempts) for job in client.list()] == [("pending", 0)]


def test_a_detached_worker_still_reloads_after_its_terminal_has_closed(entry, worker):
    near, far = pty.openpty()
    detached = worker(entry, stdin=far, stdout=far)
    os.close(far)
    os.close(near)
    detached.process.send_signal(signal.SIGHUP)
    detached.says("reloaded")
