"""Every module in the template slows every job, so the list of them is held here."""

import subprocess
import sys

from tests.pool.kit import result
from tests.support import write

HEAVY = {
    *(
        "asyncio",
        "click",
        "cloudpickle",
        "croniter",
        "ctypes",
        "dataclasses",
        "inspect",
        "logging",
        "msgspec",
    ),
    *("pickle", "psutil", "random", "socket", "sqlite3", "subprocess", "tempfile", "threading", "traceback"),
    *("runner.api.jobs", "runner.service", "runner.store", "runner.testing"),
}


def modules_after(statement):
    code = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_importing_task_loads_almost_nothing():
    added = modules_after("from runner import task") - modules_after("pass")
    assert not added & HEAVY
    ours = {name for name in added if name.startswith("runner")}
    assert ours <= {
        "runner",
        "runner.model",
        "runner.model.cpython",
        "runner.model.errors",
        "runner.model.options",
        "runner.model.signatures",
        "runner.model.tasks",
        "runner.model.units",
        "runner.model.values",
    }


def test_a_plain_job_holds_nothing_heavy_and_imports_nothing_itself(jobs):
    source = """
        import os, sys
        from runner import task

        imports = []
        sys.addaudithook(lambda event, args: event == "import" and imports.append((os.getpid(), args[0])))

        @task
        def modules():
            return list(sys.modules), [name for pid, name in imports if pid == os.getpid()]
    """
    jobs.workers(write("entry.py", source), size=1)
    held, own = result(jobs, "modules", {"some": ["input"]})
    assert not (set(held) - modules_after("pass")) & HEAVY
    assert own == []
