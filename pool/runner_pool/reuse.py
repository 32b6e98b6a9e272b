"""Whether a process is fit for another call. What a library keeps for itself does not count."""

import atexit
import os
import sys
from types import FrameType
from typing import Any

from runner_pool import cpython, exiting, origins, procs
from runner_pool.cpython import raw_signal, weak_ref
from runner_pool.sharing.patches import Patches

_CHANGES = ("changes sys.stdout or sys.stderr", "changes the working folder", "sets an alarm")


class ReuseChecker:
    """Make it once the entry has loaded."""

    def __init__(self, tmp: str) -> None:
        self._children, self._siblings = map(procs.child_counter, (os.getpid(), os.getppid()))
        self._tmp, self._caches = tmp, set(_listing(tmp))
        self._initial, self._processes = self._state(), self._children() + self._siblings()
        self._threads = set(cpython.thread_frames())
        self._hook: str | None = None
        self._descriptors = 0
        self._files: list[weak_ref[Any]] = []
        Patches().watch(atexit, "register", self._hook_registered)

    def leftover(self) -> str | None:
        """What the last call did that the next would notice. The process then ends."""
        if (state := self._state()) != self._initial:
            return next(
                text for text, *pair in zip(_CHANGES, state, self._initial, strict=True) if pair[0] != pair[1]
            )
        if self._children() + self._siblings() > self._processes:
            return "leaves a subprocess running"
        if cpython.other_thread_count() and (thread := self._own_thread()):
            return thread
        for name in _listing(self._tmp):
            if name not in self._caches:
                if not _is_cache(os.path.join(self._tmp, name)):
                    return "leaves a file in its temporary folder"
                self._caches.add(name)
        return self._hook

    def files(self) -> list[Any]:
        """Files that calls left open. Searching the heap is slow, so the last result is reused if valid."""
        # From Linux 6.2 the folder's size is the count, which is quicker to get.
        descriptors = (procs.LINUX and os.stat("/proc/self/fd").st_size) or len(os.listdir("/dev/fd"))
        files = [each() for each in self._files]
        if descriptors != self._descriptors or not all(map(exiting.is_on_disk, files)):
            files = exiting.open_files()
            self._descriptors, self._files = descriptors, list(map(weak_ref, files))
        return files

    def _state(self) -> tuple[object, ...]:
        here, alarm = os.stat("."), raw_signal.getitimer(raw_signal.ITIMER_REAL)[0] > 0
        out, err = sys.stdout, sys.stderr
        streams = out, err, getattr(out, "closed", None), getattr(err, "closed", None)
        return streams, (here.st_dev, here.st_ino), alarm

    def _hook_registered(self, *_: Any, **__: Any) -> None:
        caller = cpython.frame(2)
        if origins.is_users(caller.f_code.co_filename) and caller.f_code.co_name != "<module>":
            self._hook = f"registers an exit hook at {_place(caller)}"

    def _own_thread(self) -> str | None:
        for thread, top in cpython.thread_frames().items():
            if thread in self._threads:
                continue
            frames = [top]
            while caller := frames[-1].f_back:
                frames.append(caller)
            if own := next((each for each in frames if origins.is_users(each.f_code.co_filename)), None):
                return f"leaves a thread running at {_place(own)}"
            is_idle_worker = top.f_code.co_name == "_worker" and "futures" in top.f_code.co_filename
            if not (is_idle_worker or any(origins.is_package(each.f_code.co_filename) for each in frames)):
                return "leaves a thread running"
        return None


def _place(frame: FrameType) -> str:
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return ["."]  # a job has removed it, which counts as a leftover


def _is_cache(path: str) -> bool:
    """A folder that is named for a loaded package, as torchinductor_ann is."""
    name = os.path.basename(path).lower().lstrip("._")
    packages = {
        each["__name__"].partition(".")[0].lower()
        for each in origins.namespaces()
        if origins.is_package(str(each.get("__file__")))
    }
    prefixes = ("pymp-", *(package for package in packages if len(package) > 2))
    return os.path.isdir(path) and (name.startswith(prefixes) or "cache" in name)
