"""What every process saw, in one append-only file outside the store. Each line is one `write`.

ack TOKEN                        a push returned
run TOKEN ATTEMPT NONCE          a handler started; it returns its nonce
step TOKEN NAME ATTEMPT          a step's function ran
stored TOKEN NAME ATTEMPT NONCE  `ctx.step` returned what that attempt had stored
outcome ID KIND                  a supervisor committed a job's final outcome
revoked ID PID                   a supervisor took the job from that one, which had stopped renewing
"""

import os


def note(*words):
    fd = os.open("ledger", os.O_WRONLY | os.O_APPEND)
    os.write(fd, (" ".join(map(str, words)) + "\n").encode())
    os.close(fd)


class Ledger:
    def __init__(self, folder):
        self._path, self._position = os.path.join(folder, "ledger"), 0
        os.close(os.open(self._path, os.O_CREAT | os.O_EXCL))
        self.acknowledged, self.revoked, self.violations = set(), [], []
        self.runs, self.outcomes, self._stored = {}, {}, {}

    def catch_up(self):
        with open(self._path, "rb") as file:
            file.seek(self._position)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            self._position += len(line) + 1
            kind, *words = line.decode().split()
            getattr(self, f"_on_{kind}")(*words)

    def _on_ack(self, token):
        self.acknowledged.add(token)

    def _on_run(self, token, attempt, nonce):
        self.runs.setdefault(token, {})[nonce] = int(attempt)

    def _on_step(self, token, name, attempt):
        # An earlier attempt has lost its lease, and may overlap with the one that stored the step.
        if (stored := self._stored.get((token, name))) and int(attempt) >= stored[0]:
            self.violations.append(f"stored step ran again: {name} of {token}")

    def _on_stored(self, token, name, attempt, nonce):
        if self._stored.setdefault((token, name), (int(attempt), nonce))[1] != nonce:
            self.violations.append(f"step has two values: {name} of {token}")

    def _on_outcome(self, job, kind):
        if job in self.outcomes:
            self.violations.append(f"two outcomes: job {job} was {self.outcomes[job]}, and also {kind}")
        self.outcomes[job] = kind

    def _on_revoked(self, job, pid):
        self.revoked.append(int(pid))
