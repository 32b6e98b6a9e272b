"""The soak's processes, and the harm done to them. It signals only descendants of this process."""

import itertools
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from runner_pool import procs
from tests.soak.supervisor import SIZE

PRODUCER = "tests.soak.producer"
DEPTHS = {"supervisor": 0, "guard": 1, "template": 2, "slot": 3, "child": 4}
SHARES = {"child": 52, "slot": 22, "template": 8, "guard": 5, "supervisor": 7, "producer": 6}


def below(process, depth):
    """The live processes that many generations down."""
    tree, level = process.children(recursive=True) if depth else [], [process]
    for _ in range(depth):
        parents = {each.pid for each in level}
        level = [each for each in tree if each.ppid() in parents]
    return [each for each in level if each.status() != psutil.STATUS_ZOMBIE]


def preloaders(supervisor):
    """Templates below a template. Their grandchildren are in groups of their own, and their children not."""
    slots = [each for each in below(supervisor, DEPTHS["child"]) if each.children()]
    try:
        return {slot.parent() for slot in slots if os.getpgid(slot.pid) != slot.pid}
    except ProcessLookupError:
        return set()


class Fleet:
    """Three supervisors and two producers. The first supervisor is never harmed, though its pool is."""

    def __init__(self, folder, store, launcher, chance):
        self._folder, self._chance = folder, chance
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        self._env = {**os.environ, "RUNNER_DB": store, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        self._aim = random.Random(chance.random())  # apart, since a miss draws again
        self._names = map("p{}".format, itertools.count(chance.randrange(10**6)))
        self._blow, self._stopped = self._next_blow(), {}
        self.kills, self.stops, self.violations = Counter(), Counter(), []
        procs.adopt_orphans()  # so whatever leaks is still below this process
        self.supervisors = [self._start(launcher, reuse) for reuse in ("1", "1", "5")]
        self.producers = []

    def start_producers(self):
        self.producers = [self._start(PRODUCER, next(self._names)) for _ in range(2)]

    def end_producers(self):
        while self.producers:
            self._end(self.producers.pop())

    def strike(self):
        """Kills a process, or stops it for a moment. A blow that finds no victim waits for the next call."""
        role, pause = self._blow
        owners = {"producer": self.producers, "supervisor": self.supervisors[1:]}.get(role, self.supervisors)
        owner = self._aim.choice(owners)
        with suppress(psutil.NoSuchProcess):
            depth = DEPTHS.get(role, 0)
            if depth >= DEPTHS["template"] and preloaders(owner):
                depth += role != "template" or self._aim.random() < 0.5
            found = below(owner, depth)
            if not found or (victim := self._aim.choice(found)) in self._stopped:
                return
            if pause:
                self.stop(victim, role, pause)
            elif victim is owner:
                self._end(owner)
                if role == "producer":
                    self.producers[self.producers.index(owner)] = self._start(PRODUCER, next(self._names))
                else:
                    self.supervisors[self.supervisors.index(owner)] = self._start(*owner.args[2:])
            else:
                victim.kill()
            self.kills[role] += not pause
            self._blow = self._next_blow()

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

    def descriptors(self):
        """Those of the first supervisor's tree, or None unless it has just the processes that it should."""
        steady = self.supervisors[0]
        with suppress(psutil.NoSuchProcess):
            preloader = list(preloaders(steady))[:1]
            tree = [each for each in (steady, *steady.children(recursive=True)) if each not in preloader]
            live = [each for each in tree if each.status() != psutil.STATUS_ZOMBIE]
            # A template reaps its spent slots when it next forks one.
            if len(live) == 3 + 2 * SIZE and len(tree) - len(live) <= SIZE:
                return sum(each.num_fds() for each in live)
        return None

    def census(self):
        """A line for each process below this one."""
        found = [
            each.as_dict(["pid", "ppid", "status"]) for each in psutil.Process().children(recursive=True)
        ]
        return [f"{each['pid']} under {each['ppid']}: {each['status']}" for each in found]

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

    def _next_blow(self):
        role = self._chance.choices(list(SHARES), list(SHARES.values()))[0]
        return role, self._chance.uniform(0.02, 0.2) if self._chance.random() < 0.2 else None

    def _start(self, *arguments):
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
