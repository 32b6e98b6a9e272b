"""A worker that copies each final outcome from its log to the ledger.

Its argument is the pool's `reuse`. It drains when its stdin closes.
"""

import logging
import re
import sys

from runner import EntryError, Jobs
from tests.soak.ledger import note

LEASE = 1.0
SIZE = 2


class Witness(logging.Handler):
    def emit(self, record):
        event, fields = getattr(record, "event", None), getattr(record, "fields", {})
        # Nothing here cancels a job, so "cancelled" is an outcome for one that already had another.
        if event in ("done", "dead", "error", "cancelled"):
            note("outcome", fields["job"], event)
        if stalled := re.search(r":(\d+):\w+ stopped renewing", fields.get("error", "")):
            note("revoked", fields["job"], stalled[1])
        if record.levelno >= logging.WARNING and "job" not in fields:
            print(self.format(record), file=sys.stderr)


def main():
    logging.basicConfig(level=logging.INFO, handlers=[Witness()])
    with Jobs.open(lease_ms=int(LEASE * 1000), poll_interval_ms=100) as jobs:
        while not jobs.pools:
            try:
                jobs.workers("tests.soak.entry", size=SIZE, reuse=int(sys.argv[1]))
            except EntryError as error:
                # A pool that is killed before it has ever loaded stops the start, as it should.
                if not re.fullmatch(r".*(killed by SIGKILL \(signal 9\)|guard process died)", str(error)):
                    raise
        sys.stdin.read()
        jobs.check()


if __name__ == "__main__":
    main()
