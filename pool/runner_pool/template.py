"""Loads the user's code once, then forks a slot whenever the supervisor asks for one."""

import gc
import os
import sys
import time
from typing import NoReturn

from runner_pool import (
    boot,
    child,
    cpython,
    forksafety,
    frames,
    hugepages,
    leftovers,
    messages,
    procs,
    signals,
    slot,
    sources,
)
from runner_pool.seeds import Seeds

_FD_SIZE = 4
raw_socket = cpython.import_raw_socket()


def start(folder: str, config: boot.Config, fd: int) -> NoReturn:
    supervisor = frames.Channel(fd)
    env, cwd, own_fds = dict(os.environ), os.getcwd(), forksafety.open_fds()
    seeds, started = Seeds(), time.time()
    hugepages.keep_heap_contiguous()
    signals.catch_stops()
    signals.unblock()
    try:
        with seeds:
            describe, handler = boot.load(config)
        description = describe()
    except BaseException as error:
        supervisor.send(messages.encode(messages.LoadFailed(str(error))))
        _exit()
    leftovers.flush(leftovers.open_files())  # or each child would write the same buffers again
    signals.block()
    reason = None
    if config["start"] is None:
        reason = forksafety.unsafe_reason(own_fds) or seeds.unsafe_reason()
    spawns = reason is not None or config["start"] == "spawn"
    if spawns:
        sources.save(folder)
    sources.drop_recent_bytecode(started)
    if spawns:
        # Executing a new interpreter releases the entry's threads, connections and memory.
        _run_exit_hooks()
        supervisor.send(messages.encode(messages.Loaded(description, reason, spawns=True)))
        os.chdir(cwd)
        boot.exec_role("template", config, folder, env, fd)
    gc.collect()
    forked = child.ForkedChild(handler, config["reuse"], seeds.reseeder(), leftovers.open_files())
    gc.freeze()  # or a child's first collection would copy every page
    hugepages.collapse_heap()
    supervisor.send(messages.encode(messages.Loaded(description, None, spawns=False)))
    _serve(folder, config, fd, forked)


def main() -> NoReturn:
    """The template of a pool that spawns."""
    folder, config, (fd,) = boot.arguments()
    _serve(folder, config, fd, None)


def _serve(folder: str, config: boot.Config, fd: int, forked: child.ForkedChild | None) -> NoReturn:
    supervisor = raw_socket.socket(fileno=fd)
    supervisor.setblocking(True)  # whatever the entry gave to socket.setdefaulttimeout
    slots: list[int] = []
    while True:
        try:
            data, extra, _, _ = supervisor.recvmsg(1, raw_socket.CMSG_SPACE(3 * _FD_SIZE))
        except ConnectionError:
            _exit()
        if not data:
            _exit()
        fds = list(memoryview(extra[0][2]).cast("i"))
        slots = [pid for pid in slots if not os.waitpid(pid, os.WNOHANG)[0]]
        pid = os.fork()
        if pid == 0:
            try:
                supervisor.close()
                slot.Slot(folder, config, forked, *fds).run()
            except (EOFError, ConnectionError):
                procs.kill_descendants()
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        slots.append(pid)
        for each in fds:
            os.close(each)


def _run_exit_hooks() -> None:
    cpython.run_exit_hooks()
    gc.unfreeze()
    leftovers.flush(leftovers.open_files())


def _exit() -> NoReturn:
    _run_exit_hooks()
    os._exit(0)
