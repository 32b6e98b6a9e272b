"""Starting a new interpreter in one of the pool's roles."""

import marshal
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypedDict

Handler = Callable[[Any], Any]
# Makes the dynamic linker resolve every symbol at start-up, and not again in each child.
BIND_NOW = "LD_BIND_NOW"
BIND_NOW_MARK = "runner"  # the value that we set, to tell it from one that the user set


class Config(TypedDict):
    loader: str
    arguments: Any
    reuse: int
    start: str | None
    roots: list[str]  # where the loader and this package are found, if not installed


def command(role: str, roots: list[str], folder: str, *fds: int) -> list[str]:
    # -P keeps the working folder off the import path; -u unbuffers Python's output and C's,
    # so that a crash loses none.
    code = f"import sys; sys.path += {roots!r}; from runner_pool.{role} import main; main()"
    return [sys.executable, "-P", "-u", "-c", code, folder, *map(str, fds)]


def exec_role(role: str, config: Config, folder: str, env: dict[str, str], *fds: int) -> NoReturn:
    for fd in fds:
        os.set_inheritable(fd, True)
    os.execve(sys.executable, command(role, config["roots"], folder, *fds), env)


def write_config(folder: str, config: Config) -> None:
    with open(os.path.join(folder, "config"), "wb") as file:
        marshal.dump(config, file)  # type: ignore[arg-type]


def arguments() -> tuple[str, Config, list[int]]:
    """Reads the arguments that `command` passed, and prepares the new process."""
    folder, fds = sys.argv[1], [int(fd) for fd in sys.argv[2:]]
    del sys.argv[1:]  # the user's code may parse them
    if os.environ.get(BIND_NOW) == BIND_NOW_MARK:
        del os.environ[BIND_NOW]
    for fd in fds:
        os.set_inheritable(fd, False)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    with open(os.path.join(folder, "config"), "rb") as file:
        return folder, marshal.load(file), fds


def load(config: Config) -> tuple[Callable[[], Any], Handler]:
    loader = __import__(config["loader"], fromlist=["load"])
    return loader.load(config["arguments"])  # type: ignore[no-any-return]
