"""The work that is raced. Each module is an entry for runner, and peers call the same plain function.

A job's input is None, or the path of a file in which to note that the job has started.
"""

import os
import time


def stamp(path):
    if path:
        now = time.monotonic()
        file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(file, f"{now} {os.getpid()}\n".encode())
        os.close(file)
