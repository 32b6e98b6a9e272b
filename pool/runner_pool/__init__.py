"""Runs calls in fresh processes. Knows nothing of jobs or SQL.

    supervisor      pool.py, generation.py, slot_handle.py, connection.py
      guard         guard.py: ends everything below it when the supervisor goes
        template    template.py: loads what jobs can share, as sharing/survey.py finds
          slot      slot.py: forks a child, enforces its limits, cleans up after it
            child   child.py: runs the call

The code to run is named by a *loader*: a module whose `load(arguments)` returns two functions.
The first describes the code, for the supervisor. The second turns a request into a reply. A request
of None is a warm-up call, which must run none of the user's code.
"""
