import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT, write

SOURCES = ("pyproject.toml", "README.md", "runner", "pool", "entrypoints")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_beside_the_users_own_pool_module(route, tmp_path):
    source, target = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if route == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
        (what,) = source.glob("dist/*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
            run("git", *step, cwd=source)
        what = f"git+{source.as_uri()}"
    # The dependencies are borrowed, so that no network is needed. A plain path brings no .pth hook with it.
    run(sys.executable, "-m", "venv", "--without-pip", target)
    (packages,) = target.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        target / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        what,
    )
    shutil.rmtree(source)
    write("mine/pool.py", "DEPTH = 2")
    write(
        "mine/work.py",
        """
        import pool, runner

        @runner.task
        def where(text):
            return f"{text * pool.DEPTH} {runner.__file__}"
        """,
    )
    printed = run(target / "bin/runner", "map", "where", "a", "--entry", "work.py", cwd="mine")
    assert printed == f'"aa {packages}/runner/__init__.py"\n'
    assert {"runner_pytest.py", "runner_web"} <= set(os.listdir(packages)) and not (
        packages / "pool"
    ).exists()
    assert (packages / "runner/py.typed").exists()
