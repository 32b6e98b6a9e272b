"""Private temporary folders that do not outlast their owner for long.

The owner holds a lock on the folder, and writes a mark in it. One that has the mark and whose lock is
free has no owner, and the next start removes it.
"""

import fcntl
import os
import sys
from collections.abc import Callable

_PREFIX = f"runner-{os.getuid()}-"
# Sockets are made inside, by us and by multiprocessing, and their paths must fit in 104 bytes.
_LONGEST_BASE = 30
_LONGEST_TMPDIR = 75  # with which multiprocessing works
LINK = "t"
_MARK = ".made-by-runner"
_GIVEN = os.environ.get("TMPDIR")


def base() -> str:
    folder = os.environ.get("TMPDIR", "")
    return os.path.abspath(folder) if os.path.isdir(folder) else "/tmp"


class Scratch:
    def __init__(self, *, for_socket: bool = False) -> None:
        parent = "/tmp" if for_socket and len(base()) > _LONGEST_BASE else base()
        _remove_abandoned(parent)
        while True:
            self.path = os.path.join(parent, _PREFIX + os.urandom(4).hex())
            try:
                os.mkdir(self.path, 0o700)
                break
            except FileExistsError:
                continue
        self._claim()

    def _claim(self) -> None:
        self.lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        os.symlink(_mark(self.path, self.lock), _MARK, dir_fd=self.lock)

    def restore(self) -> None:
        """Makes the folder again if a cleaner has removed it. Raises OSError if another has its name."""
        if not (os.path.lexists(self.path) and os.path.samestat(os.lstat(self.path), os.fstat(self.lock))):
            os.mkdir(self.path, 0o700)
            os.close(self.lock)
            self._claim()

    def close(self) -> None:
        remove(self.path)
        os.close(self.lock)

    def shortcut(self) -> "Scratch | None":
        """A folder with a link to this one, if our additions alone would make a job's TMPDIR too long."""
        if not len(base()) <= _LONGEST_TMPDIR < len(f"{self.path}/1234567"):
            return None
        short = Scratch(for_socket=True)
        os.symlink(self.path, os.path.join(short.path, LINK))
        return short


def use(folder: str) -> None:
    """Makes it this process's temporary folder, unless the entry has chosen another."""
    if os.environ.get("TMPDIR") not in (_GIVEN, None):
        return
    tempfile = sys.modules.get("tempfile")
    if tempfile and tempfile.tempdir in (base(), os.path.abspath(_GIVEN or "/tmp")):
        tempfile.tempdir = None  # type: ignore[attr-defined]
    os.environ["TMPDIR"] = folder


def is_empty(path: str) -> bool:
    try:
        return not os.listdir(path)
    except OSError:
        return False


def _mark(path: str, fd: int) -> str:
    """True of this folder alone, and not of a copy that someone has kept."""
    return f"{os.path.basename(path)} {os.fstat(fd).st_ino}"


def _remove_abandoned(parent: str) -> None:
    for name in os.listdir(parent):
        if not name.startswith(_PREFIX):
            continue
        path = os.path.join(parent, name)
        try:
            fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(fd).st_uid == os.getuid() and os.readlink(_MARK, dir_fd=fd) == _mark(path, fd):
                remove(path)
        except OSError:
            pass
        finally:
            os.close(fd)


def remove(path: str) -> None:
    """Like shutil.rmtree, which is too heavy for a slot, but also removes read-only and very deep folders.

    Each inner folder is moved to the top before it is emptied, so no path grows long. One that cannot be
    moved, such as a mount point, is left with all that it holds.
    """
    if os.path.islink(path) or not os.path.isdir(path):
        _try(os.unlink, path)
        return
    folders, prefix = [path], os.path.join(path, os.urandom(4).hex())
    _try(os.chmod, path, 0o700)
    for folder in folders:
        for entry in _entries(folder):
            if not entry.is_dir(follow_symlinks=False):
                if not (entry.name == _MARK and folder is path):
                    _try(os.unlink, entry.path)
            elif not os.path.ismount(entry.path):
                _try(os.chmod, entry.path, 0o700)
                if _try(os.rename, entry.path, moved := f"{prefix}{len(folders)}"):
                    folders.append(moved)
        if folder is not path:
            _try(os.rmdir, folder)
    _try(os.unlink, os.path.join(path, _MARK))  # last, so that the next start can finish the work
    _try(os.rmdir, path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _try(action: Callable[..., object], *arguments: object) -> bool:
    try:
        action(*arguments)
    except OSError:
        return False
    return True
