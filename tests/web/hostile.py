"""Text and values that a page must show as text, and a store that has them in every field."""

from runner import task

MARKUP = "<img id=planted src=x onerror=alert(1)>\"'</pre></title><script>alert(2)</script>{{7*7}}"
NAME = MARKUP + " /../?a=b&c#d%2F\n\x1b[31m\u202e"
TEXT = NAME + "\0\ud800"
VALUE = {TEXT: [TEXT, float("nan"), float("inf"), 10**400]}


@task(name=NAME, durable=True, max_attempts=1)
def awkward(what, ctx):
    ctx.progress(float("nan"), 0)
    ctx.step(NAME, lambda: VALUE)
    if what["then"] == "fail":
        raise type(MARKUP, (Exception,), {})(TEXT)
    if what["then"] == "wait":
        return ctx.wait_for_signal(NAME)
    return what


def fill(jobs):
    """Returns a job that is done, one that is dead and one that waits for a signal."""
    jobs.process([awkward])
    pushed = [
        jobs.push(awkward, {"then": then, **VALUE}, queue=NAME, key=then + TEXT)
        for then in ("return", "fail", "wait")
    ]
    jobs.poll()
    jobs.map(NAME + "2", [VALUE], batch=NAME, queue=NAME)
    jobs.schedule(NAME, NAME, VALUE, cron="0 3 29 2 *", timezone="Asia/Tokyo", queue=NAME)
    found = [jobs.get(job.id) for job in pushed]
    assert [job.status for job in found] == ["done", "dead", "waiting"]
    return found
