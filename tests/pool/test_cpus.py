import os
import subprocess
import sys

import pytest

from runner_pool import cpus
from tests.pool.kit import entry
from tests.support import require, write

V2 = "0::/a/b", "30 1 0:26 / {mount} rw shared:4 - cgroup2 cgroup2 rw"
V1 = "4:cpu,cpuacct:/a/b\n3:cpuset:/", "30 1 0:26 / {mount} rw - cgroup cgroup rw,cpu,cpuacct"
CONTAINER = "4:cpu:/docker/x", "30 1 0:26 /docker/x {mount} rw - cgroup cgroup rw,cpu"


@pytest.mark.parametrize(
    ("layout", "files", "expected"),
    [
        (V2, {"a/b/cpu.max": "300000 100000"}, 3),
        (V2, {"a/b/cpu.max": "max 100000"}, 8),
        (V2, {"a/b/cpu.max": "600000 100000", "a/cpu.max": "200000 100000"}, 2),
        (V2, {"a/b/cpu.max": ""}, 8),
        (V2, {"a/b/cpu.max": "50000 100000"}, 1),
        (V2, {"a/b/cpu.max": "6400000 100000"}, 8),
        (V1, {"a/b/cpu.cfs_quota_us": "400000", "a/b/cpu.cfs_period_us": "100000"}, 4),
        (V1, {"a/b/cpu.cfs_quota_us": "-1", "a/b/cpu.cfs_period_us": "100000"}, 8),
        (CONTAINER, {"cpu.cfs_quota_us": "250000", "cpu.cfs_period_us": "100000"}, 2),
        (("", ""), {}, 8),
    ],
)
def test_usable_cpus_is_the_smaller_of_affinity_and_quota(tmp_path, monkeypatch, layout, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    write("proc/cgroup", layout[0])
    write("proc/mountinfo", layout[1].format(mount=tmp_path / "cgroup"))
    for name, text in files.items():
        write(f"cgroup/{name}", text)
    assert cpus.usable_cpus(tmp_path / "proc") == expected


def test_the_default_size_follows_the_affinity():
    require(hasattr(os, "sched_setaffinity"), "CPU affinity")
    script = f"""if True:
        import os, runner
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        with runner.Jobs.open() as jobs:
            print(jobs.workers({entry()!r}).size)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
