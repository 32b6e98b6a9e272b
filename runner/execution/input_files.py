"""The files that a job's input names, by which a later `map` tells that its result is stale."""

from __future__ import annotations

import os
import stat
from typing import Any, TypedDict

from runner.model import values

_LONGEST_PATH = 4096
_MANY = 100  # names, past which one listing of the folder is quicker than a look at each


class FileStates(TypedDict):
    cwd: str
    files: dict[str, list[int] | None]  # size and modification time, or None if it has gone


def named_in(input: Any) -> FileStates | None:
    """The strings in the input that name regular files now."""
    found, waiting = set(), [input]
    for each in waiting:
        if type(each) is str:
            found.add(each)
        elif type(each) is dict:
            waiting += (*each, *each.values())
        elif type(each) in (list, tuple, set, frozenset):
            waiting += each
    if len(found) > _MANY:
        here = {*os.listdir(), ""}
        found = {text for text in found if text.partition("/")[0] in here or text.startswith(".")}
    files = {text: state for text in found if len(text) <= _LONGEST_PATH and (state := state_of(text))}
    return {"cwd": os.getcwd(), "files": {**files}} if files else None


def now(then: FileStates, cwd: str | None = None) -> FileStates:
    cwd = cwd or then["cwd"]
    return {"cwd": cwd, "files": {name: state_of(os.path.join(cwd, name)) for name in then["files"]}}


def text_now(then: FileStates) -> str:
    return values.encode(now(then))


def state_of(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns] if stat.S_ISREG(status.st_mode) else None
