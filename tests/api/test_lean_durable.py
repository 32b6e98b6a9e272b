"""What a template holds for a durable task, since every fork pays for it."""

from runner import Jobs
from tests.support import write


def test_a_durable_job_holds_no_fingerprinting_and_imports_nothing_itself():
    source = """
        import os, sys
        from runner import task

        imports = []
        sys.addaudithook(lambda event, args: event == "import" and imports.append((os.getpid(), args[0])))

        @task(durable=True)
        def modules(input, ctx):
            ctx.step("count", len, input)
            return list(sys.modules), [name for pid, name in imports if pid == os.getpid()]
    """
    with Jobs.open() as jobs:
        jobs.workers(write("entry.py", source), size=1)
        ((held, own),) = jobs.map("modules", [{"some": ["input"]}]).results()
    assert not {"hashlib", "runner.execution.fingerprint"} & set(held)
    assert own == []
