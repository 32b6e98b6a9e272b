"""Three hosts and a server on a bridge. `test_hosts.py` runs this in namespaces of its own."""

import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from runner import Jobs
from tests import servers
from tests.postgres.entry import runs
from tests.support import RUNNER, Background, until, write

SERVER = "10.0.0.254"
LEASE = 3
SKEW = 300
ENTRY = Path(__file__).with_name("entry.py")


def run(command):
    subprocess.run(command.split(), check=True)


class Host:
    def __init__(self, number, name, url, queue, *wrapper):
        self.name = name
        machine = Background(
            ["unshare", "--net", "--uts", "sh", "-c", "echo up; exec sleep 1d"], f"{name}.boot"
        )
        inside = f"nsenter --target {machine.says('up').pid} --net --uts"
        run(f"ip link add name {name} type veth peer name eth0 netns {machine.pid}")
        run(f"ip link set dev {name} up")
        run(f"{inside} hostname {name}")
        run(f"{inside} ip address add 10.0.0.{number}/24 dev eth0")
        run(f"{inside} ip link set eth0 up")
        self.plug_in()
        # In a pid namespace, so that one signal ends all of its processes at once.
        command = [*inside.split(), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *wrapper]
        flags = f"--size 2 --lease {LEASE}s --queue default --queue {queue} --db {url}".split()
        self.worker = Background([*command, RUNNER, "workers", "--entry", ENTRY, *flags], f"{name}.log")

    def plug_in(self):
        run(f"ip link set dev {self.name} master bridge0")

    def unplug(self):
        """Its packets vanish, and nothing tells it so."""
        run(f"ip link set dev {self.name} nomaster")

    def die(self):
        self.unplug()
        self.worker.process.kill()

    def runs_process(self, pid):
        """`pid` is as the host numbers it."""
        for process in self.worker.descendants():
            try:
                if re.search(rf"NSpid:.*\t{pid}\n", Path(f"/proc/{process.pid}/status").read_text()):
                    return True
            except OSError:
                pass
        return False


def scenario(server, jobs):
    url = server.url.replace("127.0.0.1", SERVER)
    # libfaketime 0.9.10 garbles the absolute deadline that time.sleep hands to the kernel.
    write("shim/sitecustomize.py", "import select, time; time.sleep = lambda s: select.select([], [], [], s)")
    settings = [f"PYTHONPATH={Path('shim').absolute()}", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    skewed = ["env", *settings, "faketime", "-f", f"+{SKEW}s"]
    hosts = [
        Host(1, "ash", url, "moving"),
        Host(2, "birch", url, "moving"),
        Host(3, "cedar", url, "staying", *skewed),
    ]
    named = {host.name: host for host in hosts}
    for host in hosts:
        host.worker.says("loaded")
    jobs.schedule("second", "quick", "scheduled", every="1s", overlap="allow", max_attempts=9)
    pushed = []

    def load():
        numbers = range(len(pushed), len(pushed) + 100)
        pushed.extend(jobs.push("quick", n, max_attempts=9, delay=n % 100 * 20) for n in numbers)

    def holder(run_number):
        until(lambda: len(runs("moving")) == run_number, 60)
        return named[jobs.attempts(moving.id)[-1].host]

    moving, staying = (jobs.push("held", name, queue=name) for name in ("moving", "staying"))
    first = holder(1)
    until(lambda: runs("staying"))

    load()
    first.unplug()
    second = holder(2)
    assert second is not first
    assert first.runs_process(runs("moving")[0]), "a worker that is cut off lets its jobs run"
    first.plug_in()
    until(lambda: not first.runs_process(runs("moving")[0]), 60)

    load()
    second.die()
    assert holder(3) is first

    load()
    server.stop("immediate")
    time.sleep(LEASE * 1.2)  # the length of the outage
    server.start()
    restarted = time.time() * 1000
    load()
    until(lambda: jobs.schedules()[0].last_run_at > restarted + LEASE * 1000)
    jobs.unschedule("second")
    Path("moving").touch()
    Path("staying").touch()
    until(lambda: jobs.stats().value.done == len(jobs.list(limit=10_000)), 60)

    assert [jobs.get(job.id).result for job in pushed] == list(range(400))
    history = [(each.host, each.error and each.error.reason) for each in jobs.attempts(moving.id)]
    assert history == [(first.name, "lease"), (second.name, "lease"), (first.name, None)], history
    assert runs("moving-end") == [first.name]

    stayed = jobs.get(staying.id)
    assert len(jobs.attempts(staying.id)) == 1
    assert abs(stayed.result["time"] - stayed.finished_at / 1000 - SKEW) < 60, "its clock was not wrong"
    everything = jobs.list(limit=10_000)
    assert max(job.updated_at for job in everything) <= time.time() * 1000

    accepted = Counter(re.findall(r"job (\d+) \(\w+\) done", "".join(host.worker.output for host in hosts)))
    assert set(accepted.values()) == {1}, accepted.most_common(3)
    occurrences = [job.scheduled_for for job in everything if job.schedule_id]
    assert len(occurrences) == len(set(occurrences)) > LEASE
    assert max(occurrences) <= time.time() * 1000


def main():
    assert os.getpid() == 1, "this must run in namespaces of its own"
    run("mount -t tmpfs tmpfs /dev/shm")  # faketime names files there by pid
    run("ip link set lo up")
    run("ip link add bridge0 type bridge")
    run(f"ip address add {SERVER}/24 dev bridge0")
    run("ip link set bridge0 up")
    with (
        servers.Postgres({"listen_addresses": f"127.0.0.1,{SERVER}"}) as server,
        Jobs.open(server.url, service=False) as jobs,
    ):
        try:
            scenario(server, jobs)
        except BaseException:
            for log in sorted(Path().glob("*.log")):
                if not log.name.startswith("background"):
                    print(
                        log,
                        *(line for line in log.read_text().splitlines() if " done in " not in line),
                        sep="\n",
                    )
            raise
    print("survived")


if __name__ == "__main__":
    main()
