"""What a process started by a supervisor knows about it."""

from typing import Any

# The supervisor's socket, the identity of its store, and whether this process is in a pool.
SOCKET, STORE, IN_POOL = "RUNNER_SUPERVISOR", "RUNNER_SUPERVISOR_STORE", "RUNNER_IN_POOL"
SOCKET_CHECK_SECONDS = 1.0  # how often the supervisor makes sure that its socket is still there

# The lease of the job that this process is running, as a bare tuple. It fences every request.
lease: tuple[Any, ...] | None = None
