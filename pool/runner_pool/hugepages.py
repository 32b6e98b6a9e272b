"""Moves a large template's heap into huge pages, so that a fork copies 512 times fewer entries."""

import os

from runner_pool import cpython, procs

_MADV_COLLAPSE = 25  # Linux 6.1. Older kernels refuse it, and nothing changes.
_HUGE = 2 << 20
# Below this, a child would write to most of the huge pages, and splitting them costs more.
_MIN_RESIDENT = 64 << 20


def keep_heap_contiguous() -> None:
    """Call before the import. Holes between Python's arenas would leave much that no huge page can cover.

    They come from blocks that glibc maps and unmaps one by one. Once it has freed a large block, it
    takes all smaller ones from its heap instead.
    """
    bytes(31 << 20)


def collapse_heap() -> None:
    if not procs.LINUX or procs.resident(os.getpid()) < _MIN_RESIDENT:
        return
    page = os.sysconf("SC_PAGE_SIZE")
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        for line in procs.read("/proc/self/maps").splitlines():
            span, mode, _, _, _, *name = line.split()
            if mode != b"rw-p" or name not in ([], [b"[heap]"]):
                continue
            low, high = (int(edge, 16) for edge in span.split(b"-"))
            for start in range(-(-low // _HUGE) * _HUGE, high - _HUGE + 1, _HUGE):
                entries = os.pread(pagemap.fileno(), _HUGE // page * 8, start // page * 8)
                # The top byte of an entry says "present" and "mapped only here". Collapsing a
                # range that is mostly absent would make memory swell.
                if entries[7::8].count(0x81) * page >= _HUGE * 0.9:
                    cpython.call_libc("madvise", start, _HUGE, _MADV_COLLAPSE)
