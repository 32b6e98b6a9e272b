"""What a survey of an import finds."""

import atexit
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from runner_pool import cpython

Hook = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


class Hazard(NamedTuple):
    """Something that forks must not share."""

    what: str  # follows its place: "leaves a thread running"
    place: str | None = None
    remedy: str = "do that inside the task"

    def __str__(self) -> str:
        return f"{self.place or 'the import'} {self.what}; to avoid this, {self.remedy}"


class Findings:
    def __init__(self) -> None:
        self.hazards: list[Hazard] = []
        # Repairs. Reopening waits for the call, because until then another job may rotate the file.
        self.after_fork: list[Callable[[], object]] = []
        self.before_call: list[Callable[[], object]] = []
        self.exit_hooks: list[Hook] = []  # run by each child, and not by the template
        self.finalizers: list[Any] = []  # likewise, of weakref.finalize
        self.files: list[Any] = []  # that each child must flush
        self.needs_spawn = False  # a hazard is older than the import, so every template has it
        self.may_be_exclusive = False  # it holds a port or a lock, which a second import may need
        self.has_writers = False  # it opens files that an import with no job would spoil
        self.single_writers: list[Hazard] = []  # files that two processes would corrupt

    def inherit(self, base: "Findings") -> None:
        """Puts first the repairs of the template that this one was forked from."""
        self.after_fork[:0] = base.after_fork
        self.before_call[:0] = base.before_call
        self.exit_hooks[:0] = base.exit_hooks
        self.finalizers[:0] = base.finalizers
        self.files[:0] = base.files

    def hand_over_exit_hooks(self) -> None:
        """In a template. At its exit, a hook that jobs have run would write over what they wrote."""
        for function, _, _ in self.exit_hooks:
            atexit.unregister(function)
        if logging := sys.modules.get("logging"):
            atexit.unregister(logging.shutdown)
        for finalizer in self.finalizers:
            finalizer.atexit = False

    def take_over_exit_hooks(self) -> None:
        """In a slot, for its children."""
        cpython.forget_exit_hooks()
        for function, args, kwargs in self.exit_hooks:
            atexit.register(function, *args, **kwargs)
        if self.finalizers:
            cpython.run_finalizers_at_exit(self.finalizers)
