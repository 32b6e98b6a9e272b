"""What one run of the suite shares: its options, a scratch folder, a server and large fixtures."""

import itertools
import tempfile
from contextlib import ExitStack
from functools import cached_property

from tests import servers


class Lab(ExitStack):
    def __init__(self, rounds, quick):
        super().__init__()
        self.rounds, self.quick = rounds, quick
        self.folder = self.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))
        self.fixtures = {}
        self._numbers = itertools.count()

    def scaled(self, count):
        return max(count // 100, min(count, 20)) if self.quick else count

    def path(self):
        """A path that nothing has used."""
        return f"{self.folder}/{next(self._numbers)}"

    def database(self):
        return servers.database(self._postgres.url)

    @cached_property
    def _postgres(self):
        return self.enter_context(servers.Postgres())

    def race(self, sides, rounds=None):
        """Calls each side in turn, round after round, and returns each side's list of answers."""
        runs = {name: [] for name in sides}
        for _ in range(rounds or self.rounds):
            for name, side in sides.items():
                runs[name].append(side())
        return runs
