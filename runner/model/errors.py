"""The exceptions that users raise and catch. `JobFailed` is beside the record that it holds."""


class RunnerError(Exception):
    """The base of the errors that runner itself raises. A refused argument is a ValueError."""


class JobNotFound(RunnerError, LookupError):
    """No job has this id."""


class BatchNotFound(RunnerError, LookupError):
    """No batch has this name."""


class Conflict(RunnerError, ValueError):
    """The call does not fit what is stored: a finished job, a key that is taken."""


class InvalidValue(ValueError):
    """A value is not JSON, or is past a limit."""


class EntryError(RunnerError, ValueError):
    """An entry is missing, fails to import, or exports no task."""


class PoolError(RunnerError):
    """A pool could not go on."""


class StoreError(RunnerError):
    """The store cannot be used."""


class StoreUnavailable(StoreError):
    """The store cannot be used just now: it is locked, full or out of reach."""


class LeaseLost(RunnerError):
    """This attempt no longer holds its job, so its writes are refused."""


class NonRetryableJobError(Exception):
    """Raise it in a handler to end the job as `dead` at once."""


class SignalTimeout(TimeoutError):
    """`ctx.wait_for_signal` reached its time-out."""


class StopAttempt(BaseException):
    """Unwinds a durable handler that must wait, or cannot go on. `except Exception` does not catch it."""
