"""What a commit tells workers, so that they need not wait for their next poll. Each is one character."""

WORK = "w"  # a job is ready
TIMERS = "t"  # a timer or a schedule has changed
CANCELS = "c"  # a running job was cancelled
