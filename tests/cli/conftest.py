import pytest

from tests.support import write


@pytest.fixture
def entry():
    return write(
        "work.py",
        """
        import os, sys, time
        from runner import NonRetryableJobError, task

        @task
        def echo(value):
            return value

        @task
        def parse(text):
            print("parsing", text)
            return int(text)

        @task
        def refuse(text):
            print(text)
            raise NonRetryableJobError(text)

        @task
        def gated(name, ctx):
            with open("runs", "a") as runs:
                print(name, file=runs)
            print("at the gate")
            ctx.progress(1, 4)
            while name.startswith("slow") and not os.path.exists("open"):
                time.sleep(0.01)
            print("through")
            return name
        """,
    )
