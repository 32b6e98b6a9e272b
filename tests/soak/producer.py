"""Pushes until it is killed, and keeps the backlog short. Its argument is its name, and its seed."""

import itertools
import random
import sys
import time

from runner import Jobs
from tests.soak.ledger import note

BACKLOG = 300
SHARES = {"plain": 88, "durable": 4, "slow": 4, "raises": 3, "crashes": 1}


def main(name):
    chance, tokens = random.Random(name), (f"{name}-{n}" for n in itertools.count())
    with Jobs.open(service=False) as jobs:
        jobs.schedule("beat", "scheduled", every="250ms", overlap="allow")
        while True:
            while jobs.stats().value.pending > BACKLOG:
                time.sleep(0.03)
            for task in chance.choices(list(SHARES), list(SHARES.values()), k=20):
                jobs.push(task, token := next(tokens), delay=chance.choice([None, None, None, 20]))
                note("ack", token)
            batch = list(itertools.islice(tokens, 60))
            jobs.map("plain", batch)
            for token in batch:
                note("ack", token)


if __name__ == "__main__":
    main(sys.argv[1])
