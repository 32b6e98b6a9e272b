import os
import shutil
import subprocess
import sys

import pytest

from tests import servers
from tests.support import ROOT, require

# The scenario gets a network, mounts and processes of its own, all of which end with it.
APART = ["unshare", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.mark.timeout(300)
def test_three_hosts_survive_a_partition_a_death_a_wrong_clock_and_a_restart(background):
    require(servers.postgres_programs(), "PostgreSQL's initdb")
    for program in ("unshare", "nsenter", "ip", "faketime"):
        require(shutil.which(program), program)
    bridge = [*APART, "ip", "link", "add", "trial", "type", "bridge"]
    require(os.geteuid() == 0 and subprocess.run(bridge).returncode == 0, "root, to make namespaces")
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    scenario = background(*APART, sys.executable, "-m", "tests.postgres.hosts", env=env)
    assert scenario.process.wait(280) == 0, scenario.output
    assert "survived" in scenario.output
