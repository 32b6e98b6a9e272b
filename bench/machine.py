"""What the figures were measured on, and against."""

import os
import platform
import sqlite3
import tempfile
from importlib import metadata
from pathlib import Path

import psutil

from bench import peers
from bench.processes import output
from tests import servers


def _version(look, *arguments):
    try:
        return look(*arguments).splitlines()[0]
    except (metadata.PackageNotFoundError, FileNotFoundError):
        return "not installed"


def machine():
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    disk = output(["df", "--output=fstype", tempfile.gettempdir()]).split()[-1]
    return {
        "cpu": f"{len(os.sched_getaffinity(0))} cores, {model or platform.machine()}",
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "system": f"{platform.system()} {platform.release()}, stores on {disk}",
        "python": f"{platform.python_version()}, SQLite {sqlite3.sqlite_version}",
        "runner": metadata.version("runner-jobs"),
    }


def rivals():
    found = {name: f"{_version(metadata.version, name)}; {how}" for name, how in peers.SETTINGS.items()}
    for program in ("redis-server", f"{servers.postgres_programs()}/postgres", "parallel"):
        found[os.path.basename(program)] = _version(output, [program, "--version"])
    return found
