"""Starts a program that the kernel kills if the thread that started it dies. Linux only."""

import os
import sys

from runner_pool import cpython, procs

_PR_SET_PDEATHSIG = 1


def command(program: list[str]) -> list[str]:
    if not procs.LINUX:
        return program
    root = os.path.dirname(os.path.dirname(__file__))
    code = f"import sys; sys.path.append({root!r}); from runner_pool.die_with_parent import main; main()"
    return [sys.executable, "-P", "-c", code, str(os.getpid()), *program]


def main() -> None:
    cpython.call_libc("prctl", _PR_SET_PDEATHSIG, 9, 0, 0, 0)
    if os.getppid() == int(sys.argv[1]):  # or the parent died before the call above
        os.execv(sys.argv[2], sys.argv[2:])
