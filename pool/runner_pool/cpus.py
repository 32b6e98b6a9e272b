"""How many CPUs this process may really use, and how to share them among jobs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

_THREAD_CAPS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)


def usable_cpus(proc: Path = Path("/proc/self")) -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min([allowed, *_quotas(proc)])))


def thread_caps(size: int, env: Mapping[str, str]) -> dict[str, str]:
    # The others fall back on OMP_NUM_THREADS, so setting them would override the user's choice.
    share = env.get("OMP_NUM_THREADS", "").split(",")[0] or str(max(1, usable_cpus() // size))
    return {name: share for name in _THREAD_CAPS if name not in env}


def _words(path: Path) -> list[str]:
    return [word for line in _lines(path) for word in line.split()]


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []


def _quotas(proc: Path) -> Iterator[float]:
    """The quota of each cgroup from ours up to the root: any of them may be the tightest."""
    groups = {}
    for line in _lines(proc / "cgroup"):
        _, controllers, path = line.split(":", 2)
        groups.update(dict.fromkeys(controllers.split(","), PurePosixPath(path)))
    for line in _lines(proc / "mountinfo"):
        fields = line.split()
        root, mount, kind = fields[3], Path(fields[4]), fields[fields.index("-") + 1]
        is_v1 = kind == "cgroup" and "cpu" in fields[-1].split(",")
        group = groups.get("cpu") if is_v1 else groups.get("") if kind == "cgroup2" else None
        if group is None:
            continue
        inside = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
        for level in (inside, *inside.parents):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_v1 else ("cpu.max",)
            words = [word for name in files for word in _words(mount / level / name)]
            if len(words) == 2 and words[0].isdigit():
                yield int(words[0]) / int(words[1])
