"""What a process started by a supervisor knows about it."""

# The supervisor's socket, the identity of its store, and whether this process is in a pool.
SOCKET, STORE, IN_POOL = "RUNNER_SUPERVISOR", "RUNNER_SUPERVISOR_STORE", "RUNNER_IN_POOL"

# The lease of the job that this process is running. It fences every request to the supervisor.
lease: tuple[int, str, int] | None = None
