"""Starting a new interpreter in one of the pool's roles."""

import marshal
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypedDict

from runner_pool import origins

Handler = Callable[[Any], Any]


class Config(TypedDict):
    loader: str
    arguments: Any
    size: int
    reuse: int
    start: str | None
    roots: list[str]  # where the loader and this package are found, if not installed
    users_packages: list[str]  # the user's own code, even if it is installed
    short_folder: str | None  # holds a link to the pool's folder, if that one's path is too long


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
    for fd in fds:
        os.set_inheritable(fd, False)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    with open(os.path.join(folder, "config"), "rb") as file:
        config: Config = marshal.load(file)
    origins.configure(
        [*map(os.path.join, config["roots"], packages(config["loader"]))], config["users_packages"]
    )
    return folder, config, fds


def packages(loader: str) -> tuple[str, str]:
    """The packages that `roots` locates."""
    return "runner_pool", loader.partition(".")[0]


def load(config: Config) -> tuple[Callable[[], Any], Handler]:
    loader = __import__(config["loader"], fromlist=["load"])
    return loader.load(config["arguments"])  # type: ignore[no-any-return]
