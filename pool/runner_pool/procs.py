"""Looking at this process, and finding, measuring and killing those below it.

Only descendants of the caller are ever signalled. The caller is a subreaper, so nothing that
starts below it can leave, whatever it does with `setsid` or a double fork.
"""

import fcntl
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Container

from runner_pool import cpython

LINUX = sys.platform == "linux"
# psutil would do for all of this, but a slot that imported it would fork more slowly ever after.
_HAS_PROC = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
_PAGE = os.sysconf("SC_PAGE_SIZE")
_SIGKILL = 9
_TRACKER_SECONDS = 2.0
_PR_SET_CHILD_SUBREAPER = 36
_DIRTY = rb"Private_Dirty: +(\d+)"
# Its pages are its file's. Shared memory has such a line too, under one of these names.
_FILE_MAPPING = rb" r.-s [^/\n]*/(?!dev/shm/|dev/zero|memfd:|SYSV)"
MAXRSS_UNIT = 1024 if LINUX else 1


def adopt_orphans() -> None:
    if LINUX:
        cpython.call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def read(path: str) -> bytes:
    """A whole file, or nothing if it has gone, as one in /proc does with its process."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def threads() -> list[int]:
    return list(map(int, os.listdir("/proc/self/task")))


def open_fds() -> set[int]:
    return {fd for fd in map(int, os.listdir("/dev/fd")) if _is_open(fd)}  # the listing's own has closed


def _is_open(fd: int) -> bool:
    try:
        return fcntl.fcntl(fd, fcntl.F_GETFD) >= 0
    except OSError:
        return False


def path_of(fd: int) -> str:
    return os.readlink(f"/proc/self/fd/{fd}") if LINUX else "a file"


def is_unfinished_file(fd: int) -> bool:
    """Whether it is a file open for writing. SQLite's are whole after each transaction."""
    try:
        mode = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE
        if mode == os.O_RDONLY or not stat.S_ISREG(os.fstat(fd).st_mode):
            return False
        is_sqlite = mode == os.O_RDWR and os.pread(fd, 15, 0) == b"SQLite format 3"
        return not (is_sqlite or path_of(fd).endswith(("-wal", "-shm", "-journal")))
    except OSError:
        return False


def reap(pid: int) -> int:
    """Waits for a child, and returns its exit code."""
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:  # the entry has the kernel reap its children
        return 0


def reap_until(pid: int) -> int:
    """Reaps children as they end, up to that one, and returns its exit code."""
    while (reaped := os.wait())[0] != pid:
        pass
    return os.waitstatus_to_exitcode(reaped[1])


def children(pid: int) -> list[int]:
    if not _HAS_PROC:
        import psutil

        try:
            return [child.pid for child in psutil.Process(pid).children()]
        except psutil.Error:
            return []
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for tid in threads for child in read(f"/proc/{pid}/task/{tid}/children").split()]


def child_counter(pid: int) -> Callable[[], int]:
    """Counts the children of a process with one thread, cheaply enough to ask after each call."""
    if not _HAS_PROC:
        return lambda: len(children(pid))
    fd = os.open(f"/proc/{pid}/task/{pid}/children", os.O_RDONLY)
    return lambda: os.pread(fd, 64, 0).count(b" ")


def descendants(exclude: Container[int] = ()) -> list[int]:
    found = [pid for pid in children(os.getpid()) if pid not in exclude]
    for pid in found:
        found.extend(children(pid))
    return found


def kill(pid: int, signal: int = _SIGKILL) -> bool:
    try:
        os.kill(pid, signal)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def kill_descendants(exclude: Container[int] = ()) -> None:
    """Returns once every descendant outside the trees of `exclude` is dead and reaped."""
    # Children only: they stay ours until reaped, so no pid can have been reused. Each round
    # orphans the next level, which the following round finds.
    deadline = None
    while left := [pid for pid in children(os.getpid()) if pid not in exclude and kill(pid, 0)]:
        doomed = [pid for pid in left if not _is_tracker(pid)]
        if not doomed:
            deadline = deadline or time.monotonic() + _TRACKER_SECONDS
            doomed = left if time.monotonic() > deadline else []
            time.sleep(0.001)
        for pid in [pid for pid in doomed if kill(pid)]:
            reap(pid)


def _is_tracker(pid: int) -> bool:
    """Whether it will remove the shared memory and semaphores of the others once they are dead, and end."""
    return b".resource_tracker import main" in read(f"/proc/{pid}/cmdline")  # which a zombie has none of


def wait_for_reparenting(pid: int) -> None:
    """A dying process closes its sockets before the kernel hands its children on."""
    deadline = time.monotonic() + 1
    while children(pid) and time.monotonic() < deadline:
        time.sleep(0.001)


def resident(pid: int) -> int:
    """Bytes in memory that no file backs. Cheap, but counts pages shared with the template."""
    if not LINUX:
        return private(pid)
    fields = read(f"/proc/{pid}/statm").split()
    return (int(fields[1]) - int(fields[2])) * _PAGE if fields else 0


def private(pid: int) -> int:
    """Bytes that this process alone has written, and no file on disk takes. Slow for a large one."""
    if not LINUX:
        import psutil

        try:
            return int(psutil.Process(pid).memory_info().rss)
        except psutil.Error:
            return 0
    maps = read(f"/proc/{pid}/maps")
    if not re.search(_FILE_MAPPING, maps):
        return sum(map(int, re.findall(_DIRTY, read(f"/proc/{pid}/smaps_rollup")))) * 1024
    mappings = read(f"/proc/{pid}/smaps").split(b"\nVmFlags")
    in_memory = b"".join(each for each in mappings if not re.search(_FILE_MAPPING, each))
    return sum(map(int, re.findall(_DIRTY, in_memory))) * 1024
