"""The supervisor's choice of which modules, of those that jobs import, a template should preload."""

from collections.abc import Callable

# A module is preloaded once two jobs this close together have imported it. Each one slows every fork.
_CLOSE_CALLS = 20
_MOST_ROUNDS = 8
_WORTH_SAYING_SECONDS = 0.02


class Learner:
    def __init__(self, notice: Callable[[str], None], ruled_out_by: str | None) -> None:
        self._notice = notice
        self._stopped_by = ruled_out_by and f"{ruled_out_by} may change what the import does"
        self.names: list[str] = []
        self._last_seen: dict[str, int] = {}
        self._refused: dict[str, str] = {}
        self._asked: list[str] = []
        self._rounds = 0
        self.is_waiting = False

    def imported(self, imports: list[tuple[str, float, bool]], call: int) -> None:
        for name, seconds, is_repeatable in imports:
            package = name.partition(".")[0]
            cause = self._stopped_by or self._refused.get(package)
            if not (cause or is_repeatable):
                cause = "the job changes its environment, path or folder first"
            if cause and seconds >= _WORTH_SAYING_SECONDS:
                remedy = "use --reuse" if package in self._refused else "import it at the top of the entry"
                self._notice(
                    f"each job imports {package} for itself, because {cause}; to avoid this, {remedy}"
                )
            elif not cause and name not in self.names:
                if call - self._last_seen.get(name, -_CLOSE_CALLS) < _CLOSE_CALLS:
                    self.names.append(name)
                self._last_seen[name] = call

    def stop(self) -> None:
        self._stopped_by = "a job changed its environment, path or folder before importing it"
        self.names = []

    def next_request(self) -> list[str] | None:
        """The whole list to preload, if it is time to ask."""
        if self.is_waiting or self.names == self._asked or (self.names and self._rounds >= _MOST_ROUNDS):
            return None
        self._rounds += 1
        self._asked, self.is_waiting = self.names[:], True
        return self._asked

    def answered(self, refused: dict[str, str]) -> None:
        self._refused |= {package: f"it {cause}" for package, cause in refused.items()}
        self.names, self._asked = (
            [name for name in names if name.partition(".")[0] not in refused]
            for names in (self.names, self._asked)
        )
        self.is_waiting = False
