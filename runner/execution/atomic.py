"""Files and folders that appear whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner_pool import scratch


@contextmanager
def replace(target: str, mark: str) -> Iterator[Path]:
    folder, name = os.path.split(target)
    _make_folder(folder)
    # It keeps its suffixes, from which numpy and pandas choose a format.
    draft = Path(folder, f".{mark}-{os.urandom(4).hex()}-{name[-40:]}")
    try:
        yield draft
        if not draft.exists():
            raise FileNotFoundError(f"nothing was written to the path that atomic_path({name!r}) gave")
        if os.path.exists(target):
            # Not shutil.copymode: shutil loads three compression libraries, which slow every fork.
            draft.chmod(stat.S_IMODE(os.stat(target).st_mode))
        if draft.is_dir():
            _replace_folder(draft, target)
        else:
            _sync(draft)
            os.replace(draft, target)
        _sync(folder)
    finally:
        scratch.remove(str(draft))


def remove_leftovers(folder: str, mark: str) -> None:
    try:
        for draft in Path(folder).glob(f".{mark}-*"):
            scratch.remove(str(draft))
    except OSError:
        pass  # the folder may belong to another machine


def _replace_folder(draft: Path, target: str) -> None:
    for folder, _, names in os.walk(draft):
        for path in (Path(folder, name) for name in names):
            if stat.S_ISREG(path.lstat().st_mode):
                _sync(path)
        _sync(folder)
    # A rename cannot replace a folder that has files. Named as a draft, the old one goes even after a kill.
    old = f"{draft}.old"
    if os.path.isdir(target):
        os.rename(target, old)
    try:
        os.rename(draft, target)
    except OSError:
        if os.path.isdir(old) and not os.path.lexists(target):
            os.rename(old, target)
        raise
    finally:
        if os.path.lexists(target):
            scratch.remove(old)


def _make_folder(folder: str) -> None:
    if not os.path.isdir(folder):
        _make_folder(parent := os.path.dirname(folder))
        os.makedirs(folder, exist_ok=True)
        _sync(parent)


def _sync(path: str | Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
