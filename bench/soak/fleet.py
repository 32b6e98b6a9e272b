"""The soak's processes, and the harm done to them. It signals only descendants of this process."""

import itertools
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from runner_pool import procs

DEPTHS = {"supervisor": 0, "guard": 1, "template": 2, "slot": 3, "child": 4}
SHARES = {"child": 52, "slot": 22, "template": 8, "guard": 5, "supervisor": 7, "producer": 6}


def below(process, depth):
    level = [process]
    for _ in range(depth):
        level = [child for each in level for child in each.children()]
    return level


class Fleet:
    """Three supervisors and two producers. The first supervisor is never harmed, though its pool is."""

    def __init__(self, folder, store, launcher, chance):
        self._folder, self._launcher, self._chance = folder, launcher, chance
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        self._env = {**os.environ, "RUNNER_DB": store, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        self._names = (f"p{chance.randrange(10**6)}.{n}" for n in itertools.count())
        self._stopped = {}
        self.kills, self.stops, self.violations = Counter(), Counter(), []
        procs.adopt_orphans()  # so whatever leaks is still below this process
        self.supervisors = [self._start("supervisor") for _ in range(3)]
        self.producers = []

    def start_producers(self):
        self.producers = [self._start("producer") for _ in range(2)]

    def end_producers(self):
        while self.producers:
            self._end(self.producers.pop())

    def strike(self):
        """Kills a process, or stops it for a moment."""
        role = self._chance.choices(list(SHARES), list(SHARES.values()))[0]
        pause = self._chance.uniform(0.02, 0.2) if self._chance.random() < 0.2 else None
        owners = {"producer": self.producers, "supervisor": self.supervisors[1:]}.get(role, self.supervisors)
        owner, which = self._chance.choice(owners), self._chance.random()
        with suppress(psutil.NoSuchProcess):
            found = [
                each for each in below(owner, DEPTHS.get(role, 0)) if each.status() != psutil.STATUS_ZOMBIE
            ]
            if not found or (victim := found[int(which * len(found))]) in self._stopped:
                return
            if pause:
                self.stop(victim, role, pause)
                return
            if victim is owner:
                self._end(owner)
                group = self.producers if role == "producer" else self.supervisors
                group[group.index(owner)] = self._start(role)
            else:
                victim.kill()
            self.kills[role] += 1

    def stop(self, victim, role, seconds):
        victim.suspend()
        self._stopped[victim] = time.monotonic() + seconds
        self.stops[role] += 1

    def is_stopped(self, process):
        return process in self._stopped

    def resume(self, process):
        del self._stopped[process]
        with suppress(psutil.NoSuchProcess):
            process.resume()

    def tend(self):
        for process, until in list(self._stopped.items()):
            if time.monotonic() >= until:
                self.resume(process)
        for process in (*self.supervisors, *self.producers):
            if process.poll() is not None:
                self.violations.append(f"{' '.join(process.args[2:])} ended by itself: {process.returncode}")

    def strays(self):
        """Live processes that belong to no supervisor or producer. It reaps the dead ones."""
        known = {each.pid for each in (*self.supervisors, *self.producers)}
        adopted = [child for child in psutil.Process().children() if child.pid not in known]
        return [child for child in adopted if not os.waitpid(child.pid, os.WNOHANG)[0]]

    def footprint(self):
        """The processes and descriptors of the first supervisor's tree, or None while it is changing."""
        steady = self.supervisors[0]
        with suppress(psutil.NoSuchProcess):
            tree = [steady, *steady.children(recursive=True)]
            return len(tree), sum(each.num_fds() for each in tree)
        return None

    def memory(self):
        """The first supervisor's own pages, in MB. Those of mapped files come and go."""
        info = self.supervisors[0].memory_info()
        return (info.rss - info.shared) / 1e6

    def drain(self):
        for each in self.supervisors:
            each.stdin.close()
        while self.supervisors:
            with suppress(psutil.TimeoutExpired):
                self.supervisors[-1].wait(30)
            if (status := self.supervisors[-1].returncode) != 0:
                self.violations.append(f"a supervisor did not stop cleanly: {status}")
            self._end(self.supervisors.pop())

    def close(self):
        self.end_producers()
        while self.supervisors:
            self._end(self.supervisors.pop())
        for process in list(self._stopped):
            self.resume(process)
        deadline = time.monotonic() + 2  # guards remove their folders
        while strays := self.strays():
            for each in strays if time.monotonic() > deadline else ():
                each.kill()
            time.sleep(0.01)

    def _start(self, role):
        arguments = [self._launcher] if role == "supervisor" else ["bench.soak.producer", next(self._names)]
        with open(f"{self._folder}/log", "ab") as log:
            streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            return psutil.Popen(
                [sys.executable, "-m", *arguments], cwd=self._folder, env=self._env, **streams
            )

    def _end(self, process):
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
        process.stdin.close()
