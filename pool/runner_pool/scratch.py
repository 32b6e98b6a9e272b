"""Private temporary folders that do not outlast their owner for long.

The owner holds a lock on the folder. One whose lock is free has no owner, and the next start
removes it.
"""

import fcntl
import os
import sys

_PREFIX = f"runner-{os.getuid()}-"
# Sockets are made inside, by us and by multiprocessing, and their paths must fit in 104 bytes.
_LONGEST_BASE = 30
_LONGEST_TMPDIR = 75  # with which multiprocessing works
LINK = "t"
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
                self.lock = os.open(self.path, os.O_RDONLY)
            except (FileExistsError, FileNotFoundError):
                continue
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            if os.path.isdir(self.path):  # another start may have taken it for abandoned
                return
            os.close(self.lock)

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
            if os.fstat(fd).st_uid == os.getuid():
                remove(path)
        except OSError:
            pass
        finally:
            os.close(fd)


def remove(path: str) -> None:
    """Like shutil.rmtree, which is too heavy for a slot, but also removes read-only folders."""
    try:
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
            return
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    except OSError:
        pass
