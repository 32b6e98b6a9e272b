"""Files and sockets that an import left open. A fork would share their positions and locks."""

import fcntl
import io
import os
import stat
import sys
import time
from functools import partial
from typing import Any

from runner_pool import cpython, procs
from runner_pool.sharing.findings import Findings, Hazard
from runner_pool.sharing.users_code import UsersCode

_STATELESS = ("/dev/null", "/dev/urandom", "/dev/random", "/dev/zero", "/dev/tty")
# Formats in which the writes of two processes cannot be mixed.
_ARCHIVES = (".gz", ".bz2", ".xz", ".lzma", ".zst", ".lz4", ".zip", ".tar", ".tgz", ".parquet", ".npz")
_COMPRESSORS = r"\b(gzip|bz2|lzma|tarfile|zstd)\.open\(|\b(Gzip|BZ2|LZMA|Zip)File\("


def survey(found: Findings, code: UsersCode, objects: list[Any], fds: set[int]) -> None:
    text_files = _text_writers(objects)
    for fd in sorted(fds):
        status, flags, path = os.fstat(fd), fcntl.fcntl(fd, fcntl.F_GETFL), procs.path_of(fd)
        if path in _STATELESS or os.path.samestat(status, os.fstat(2)):
            continue
        place, mode = code.place_of("fd", fd), flags & os.O_ACCMODE
        is_file = stat.S_ISREG(status.st_mode)
        is_locked = b"\nlock:" in procs.read(f"/proc/self/fdinfo/{fd}")
        is_log = fd in text_files and is_file and mode == os.O_WRONLY and status.st_nlink > 0
        is_per_process = str(os.getpid()) in os.path.basename(path)
        found.may_be_exclusive |= is_locked or (stat.S_ISSOCK(status.st_mode) and _is_server(fd))
        if procs.is_unfinished_file(fd) and not (is_log and flags & os.O_APPEND):
            found.has_writers = True
            is_archive = path.endswith(_ARCHIVES) or any(
                str(line) == place for line in code.ran(_COMPRESSORS)
            )
            if is_archive and status.st_nlink and not is_per_process:
                found.single_writers.append(Hazard(f"opens {path} for writing", place))
        if is_locked:
            found.hazards.append(Hazard(f"holds a lock on {path}", place))
        elif is_log and not is_per_process:
            found.files.append(text_files[fd])
            found.before_call.append(partial(_reopen, fd, path, flags | os.O_APPEND | os.O_CREAT, None))
        elif mode == os.O_RDONLY and (is_file or stat.S_ISDIR(status.st_mode)):
            offset = os.lseek(fd, 0, os.SEEK_CUR) if is_file else None
            found.after_fork.append(partial(_reopen, fd, f"/proc/self/fd/{fd}", flags, offset))
        else:
            what = {stat.S_IFSOCK: "a socket", stat.S_IFIFO: "a pipe"}.get(stat.S_IFMT(status.st_mode), path)
            found.hazards.append(Hazard(f"leaves {what} open, which jobs would share", place))
    if handlers := sys.modules.get("logging.handlers"):
        timed = [each for each in objects if issubclass(type(each), handlers.TimedRotatingFileHandler)]
        found.before_call += [partial(_reset_rollover, each) for each in timed]


def shared_memory() -> set[bytes]:
    """Mappings that have no name. One that has a name is shared between separate imports too."""
    lines = procs.read("/proc/self/maps").splitlines()
    return {line for line in lines if b" rw-s " in line and line.endswith(b"(deleted)")}


def _text_writers(objects: list[Any]) -> dict[int, Any]:
    """Only plain text is known to mean the same when several processes add to it."""
    found = {}
    for each in objects:
        is_buffered = type(each) is io.TextIOWrapper and type(each.buffer) is io.BufferedWriter
        if is_buffered and type(each.buffer.raw) is io.FileIO and not each.closed:
            found[each.fileno()] = each
    return found


def _is_server(fd: int) -> bool:
    raw = cpython.import_raw_socket()
    socket = raw.socket(fileno=os.dup(fd))
    try:
        socket.getpeername()
    except OSError:
        return True
    finally:
        socket.close()
    return False


def _reopen(fd: int, path: str, flags: int, offset: int | None) -> None:
    try:
        new = os.open(path, flags & ~os.O_NOFOLLOW, 0o666)
    except OSError:
        return  # its folder or its permissions have gone, and the old descriptor still works
    if offset is None and flags & os.O_APPEND:
        os.lseek(new, 0, os.SEEK_END)
    elif offset:
        os.lseek(new, offset, os.SEEK_SET)
    os.dup2(new, fd, os.get_inheritable(fd))
    os.close(new)


def _reset_rollover(handler: Any) -> None:
    """As its constructor does."""
    exists = os.path.exists(handler.baseFilename)
    handler.rolloverAt = handler.computeRollover(
        int(os.stat(handler.baseFilename).st_mtime if exists else time.time())
    )
