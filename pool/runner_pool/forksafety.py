"""Whether jobs forked from this process would behave as if each had imported the code itself."""

import fcntl
import gc
import os
import stat
import sys

from runner_pool import cpython, procs

# The allocator's own thread, which pyarrow starts on import. jemalloc handles forks.
_HARMLESS_THREADS = (b"jemalloc_bg_thd",)


def open_fds() -> set[int]:
    return {fd for fd in map(int, os.listdir("/dev/fd")) if os.path.exists(f"/dev/fd/{fd}")}


def unsafe_reason(own_fds: set[int]) -> str | None:
    """What makes a fork unsafe, if anything does."""
    if not procs.LINUX:
        return "the system's libraries are not safe to fork"
    return _threads() or _descriptors(own_fds) or _shared_memory() or _generators()


def _threads() -> str | None:
    # Some libraries, OpenBLAS among them, stop their threads at a fork. Count those that remain.
    if len(os.listdir("/proc/self/task")) == 1:
        return None
    pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    names = [procs.read(f"/proc/self/task/{tid}/comm").strip() for tid in others]
    count = sum(1 for name in names if name and name not in _HARMLESS_THREADS)
    return f"the import left {count} thread(s) running, which a fork would not copy" if count else None


def _descriptors(own_fds: set[int]) -> str | None:
    gc.collect()  # files that are open only because they are garbage
    for fd in sorted(open_fds() - own_fds):
        status, flags = os.fstat(fd), fcntl.fcntl(fd, fcntl.F_GETFL)
        target = os.readlink(f"/proc/self/fd/{fd}")
        is_log = stat.S_ISREG(status.st_mode) and (flags & os.O_APPEND or flags & os.O_ACCMODE == os.O_WRONLY)
        is_stateless = target in ("/dev/null", "/dev/urandom", "/dev/random", "/dev/zero")
        if not (is_log or is_stateless or os.path.samestat(status, os.fstat(2))):
            what = "a socket" if stat.S_ISSOCK(status.st_mode) else target
            return f"the import left {what} open, which jobs would share"
    return None


def _shared_memory() -> str | None:
    # A mapping of a file that has a name is shared between separate imports too.
    for line in procs.read("/proc/self/maps").splitlines():
        if b" rw-s " in line and line.endswith(b"(deleted)"):
            return "the import left shared memory or a multiprocessing lock, which jobs would share"
    return None


def _generators() -> str | None:
    kinds: list[type] = []
    handled: list[object] = []  # the global ones, which are reseeded, and tempfile's, which reseed themselves
    if random := sys.modules.get("random"):
        kinds.append(random.Random)
        handled.append(cpython.global_generator(random))
    if numpy := sys.modules.get("numpy.random"):
        kinds += [numpy.BitGenerator, numpy.SeedSequence]
        handled += [bits := numpy.get_bit_generator(), bits._seed_seq]
    if not kinds:
        return None
    wanted, objects = tuple(kinds), gc.get_objects()
    if tempfile := sys.modules.get("tempfile"):
        handled += cpython.tempfile_generators(tempfile, objects)
    for each in objects:
        kind = type(each)
        if (
            issubclass(kind, wanted)
            and kind.__name__ != "SystemRandom"
            and not any(each is h for h in handled)
        ):
            return f"the import left a random generator ({kind.__name__}) whose numbers jobs would repeat"
    return None
