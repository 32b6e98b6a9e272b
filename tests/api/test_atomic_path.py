import os
from pathlib import Path

from runner import task
from tests.api.common import query, run


def test_a_rerun_replaces_a_folder(manual):
    @task(max_attempts=1)
    def writes(name, ctx):
        with ctx.atomic_path("out/data") as draft:
            draft.mkdir()
            (draft / name).write_text(name)

    assert run(manual, writes, "a").status == "done"
    job = manual.push("writes", "b")
    manual.poll()
    assert manual.get(job.id).status == "done"
    assert (os.listdir("out"), os.listdir("out/data")) == (["data"], ["b"])


def test_only_open_and_recent_folders_stay_noted(manual):
    @task(max_attempts=1)
    def writes(_, ctx):
        with ctx.atomic_path("held/file") as held:
            held.touch()
            for number in range(50):
                with ctx.atomic_path(f"{number}/file") as draft:
                    draft.touch()
            return query(manual, "SELECT folders FROM jobs")[0]["folders"]

    noted = run(manual, writes).result
    assert [f'"{Path(name).resolve()}"' in noted for name in ("held", "49", "0")] == [True, True, False]
