"""The default observation of a crash test: every file in the trial's folder."""

import hashlib
import os
import sqlite3
from contextlib import closing
from pathlib import Path

_LARGEST_TEXT = 4 << 20


class Files(dict[str, str]):
    """By relative path: a text file's text, a SQLite database's dump, or else a digest."""


def read_files(folder: Path) -> Files:
    found = Files()
    for path in sorted(folder.rglob("*")):
        # A database's side files sort after it, and reading it folds them in.
        is_side_file = (
            path.name.endswith(("-journal", "-wal", "-shm")) and Path(str(path).rpartition("-")[0]).exists()
        )
        if "__pycache__" not in path.parts and not is_side_file and (path.is_symlink() or path.is_file()):
            found[str(path.relative_to(folder))] = _content(path).replace(str(folder), "<trial>")
    return found


def _content(path: Path) -> str:
    if path.is_symlink():
        return f"a link to {os.readlink(path)}"
    with path.open("rb") as file:
        head = file.read(_LARGEST_TEXT)
        file.seek(0)
        if b"\0" not in head and len(head) < _LARGEST_TEXT:
            return head.decode(errors="backslashreplace")
        if not head.startswith(b"SQLite format 3\0"):
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return f"{path.stat().st_size:,} bytes, SHA-256 {digest[:16]}"
    # Its bytes differ after a rollback even when its rows do not.
    with closing(sqlite3.connect(path)) as database:
        return "\n".join(database.iterdump())
