"""Installed modules that jobs import for themselves: noticing them, and handing over preloaded ones.

A preloaded module is hidden until a job imports it. If the job has changed its environment, path or
folder by then, its own import might have differed, so its process is ended and the job runs again.
"""

import os
import sys
from typing import Any, NamedTuple

from runner_pool import cpython, signals
from runner_pool.sharing import imports

# A task with such a line may want its imports to see the change.
CHANGES_SURROUNDINGS = (
    r"environ\[.*\]\s*=[^=]|environ\.(update|setdefault|pop|clear)\(|del .*environ|\b(putenv|chdir"
    r"|load_dotenv|addsitedir)\(|sys\.path(\.(insert|append|extend|remove)\(|\S*\s*\+?=[^=])"
    r"|sys\.modules\[.*\]\s*=[^=]"
)


class Group(NamedTuple):
    """What the import of one package added to a template."""

    modules: dict[str, Any]
    attributes: list[tuple[dict[str, Any], str, Any]]  # its modules, on packages that were there before
    environment: dict[bytes, bytes | None]
    warning_filters: list[Any]

    def hide(self) -> None:
        _warning_filters()[:] = [each for each in _warning_filters() if each not in self.warning_filters]
        for name in self.modules:
            sys.modules.pop(name, None)
        for namespace, attribute, _ in self.attributes:
            namespace.pop(attribute, None)

    def reveal(self) -> None:
        sys.modules.update(self.modules)
        for namespace, attribute, module in self.attributes:
            namespace[attribute] = module
        imports.change_environment(self.environment)
        _warning_filters()[:0] = self.warning_filters


class Preloaded:
    """Make it before the imports, call `add_group` after each package's, and `finish` at the end."""

    def __init__(self) -> None:
        self.groups: list[Group] = []
        self.group_of: dict[str, int] = {}
        self._first_environment = imports.surroundings()[0]
        self._remember()

    def add_group(self) -> None:
        modules = {name: module for name, module in sys.modules.items() if name not in self._older}
        attributes = []
        for name, module in modules.items():
            parent, _, attribute = name.rpartition(".")
            namespace = getattr(sys.modules.get(parent), "__dict__", {})
            if parent in self._older and namespace.get(attribute) is module:
                attributes.append((namespace, attribute, module))
        environment = imports.changes(self._environment, cpython.raw_environment())
        filters = [each for each in _warning_filters() if each not in self._filters]
        self.group_of |= dict.fromkeys(modules, len(self.groups))
        self.groups.append(Group(modules, attributes, environment, filters))
        self._remember()

    def finish(self) -> None:
        imports.change_environment(imports.changes(cpython.raw_environment(), self._first_environment))

    def _remember(self) -> None:
        self._older, self._environment = set(sys.modules), imports.surroundings()[0]
        self._filters = _warning_filters()[:]


class LazyImports(imports.ImportWatch):
    """Started in a slot, for its children."""

    def __init__(self, preloaded: Preloaded | None, has_entry: bool) -> None:
        super().__init__()
        self._has_entry = has_entry
        self.seen: list[tuple[str, float, bool]] = []  # the name, its seconds, and whether it is repeatable
        self._preloaded, self._expected = preloaded, imports.surroundings()
        self._is_repeatable, self._revealed = True, 0
        self.start()
        if preloaded:
            for group in preloaded.groups:
                group.hide()
            cpython.wrap_importlib("_find_and_load", self._reveal)

    def job_began(self) -> None:
        """Needed only with preloaded modules."""
        self._job = os.getpid()

    def entry_loaded(self) -> None:
        """In a child that has imported the entry for itself."""
        self._has_entry = True
        self.seen.clear()
        self._expected = self._expected[0], imports.surroundings()[1], self._expected[2]

    def before_package(self) -> None:
        self._is_repeatable = self._is_as_expected()

    def after_package(self, name: str | None, seconds: float) -> None:
        if name:
            self.seen.append((name, seconds, self._is_repeatable and not self.loaded_users_code))
        if self._is_repeatable:
            self._expected = imports.surroundings()  # a package's own changes are repeated with it

    def _is_as_expected(self) -> bool:
        return imports.surroundings() == self._expected

    def _give_up(self) -> None:
        os.kill(self._job, signals.MISLED)  # this may be a process that the job forked
        os._exit(1)

    def _reveal(self, name: str, *_: Any) -> None:
        """The earlier groups too, as this one may have counted on their being there."""
        if not self._preloaded or (index := self._preloaded.group_of.get(name, -1)) < self._revealed:
            return
        if self._has_entry and not (self._is_repeatable if self.depth else self._is_as_expected()):
            self._give_up()
        for group in self._preloaded.groups[self._revealed : index + 1]:
            group.reveal()
            if group.environment and self._has_entry:
                self._expected = imports.surroundings()
        self._revealed = index + 1


def _warning_filters() -> list[Any]:
    return getattr(sys.modules.get("warnings"), "filters", [])
