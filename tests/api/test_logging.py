import logging

from runner import task


def test_log_records_are_safe_for_any_handler(jobs, caplog):
    @task(max_attempts=1)
    def fails():
        raise ValueError("\x1b[2J\ud800")

    jobs.process([fails])
    jobs.push(fails)
    jobs.poll()
    (record,) = caplog.records
    assert r"ValueError: \x1b[2J\ud800" in record.getMessage()
    assert logging.getLogger("runner").handlers == []
