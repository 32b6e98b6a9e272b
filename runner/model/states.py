"""The `state` column. It is finer than the public status, so that each count is a lookup."""

READY = "ready"  # due; the only state in the claim index
DELAYED = "delayed"
RETRYING = "retrying"
RUNNING = "running"
SLEEPING = "sleeping"  # parked until `wake_at`, or until a signal if that comes first
LISTENING = "listening"  # parked until a signal, with no time-out
JOINING = "joining"  # parked until its children end
DONE = "done"
ERROR = "error"
DEAD = "dead"
CANCELLED = "cancelled"

TERMINAL = frozenset({DONE, ERROR, DEAD, CANCELLED})
UNSUCCESSFUL = (ERROR, DEAD, CANCELLED)
STATUS = {
    **dict.fromkeys((READY, DELAYED, RETRYING), "pending"),
    **dict.fromkeys((SLEEPING, LISTENING, JOINING), "waiting"),
    **{state: state for state in (RUNNING, DONE, *UNSUCCESSFUL)},
}
ACTIVE = [state for state in STATUS if state not in TERMINAL]
