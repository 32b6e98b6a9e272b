"""The pool and a new interpreter for each job must give the same results and files."""

import bz2
import gzip
import json
import lzma
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import pytest

from runner import Realm
from tests.pool.corpus import CORPUS
from tests.pool.kit import entry, result

INPUTS = range(4)


def content(path):
    if module := {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(path.suffix):
        return module.decompress(path.read_bytes())
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return {name: list(values) for name, values in file.items()}
    return path.read_bytes()


def files(folder):
    return {path.name: content(path) for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize("name", CORPUS)
def test_a_job_behaves_as_in_a_new_interpreter(jobs, name):
    case = CORPUS[name]
    path = entry(case.source, "job = task(work)")
    os.mkdir("plain"), os.mkdir("pooled")

    def plainly(n):
        code = f"import json, entry; print(json.dumps(entry.work({n})))"
        env = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([os.getcwd(), *sys.path]),
            "DATABASE": "../plain.db",
        }
        return json.loads(subprocess.check_output([sys.executable, "-c", code], cwd="plain", env=env))

    expected = [plainly(n) for n in INPUTS]
    pool = jobs.workers(path, size=1, realm=Realm(cwd="pooled", env={"DATABASE": "../pooled.db"}))
    found, start = [result(jobs, "work", n) for n in INPUTS], pool.start
    pool.stop()
    if case.is_random:
        found, expected = len(set(found)), len(set(expected))
    assert (found, files("pooled")) == (expected, files("plain"))
    assert start == case.start
