"""Records that decode a value when it is first read.

A large value is mostly unwanted, and a rich one may need a library that the reader lacks.
"""

from dataclasses import Field
from typing import TYPE_CHECKING, Any, ClassVar

from runner.model import values
from runner.model.values import Encoded

_LARGE = 100_000


class Lazy:
    """A base for dataclasses, which must leave `==` and `repr` to it."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def _load(self, name: str, encoded: Encoded | None) -> None:
        if encoded is not None and (len(encoded) > _LARGE or values.is_rich(encoded)):
            del vars(self)[name]
            vars(self).setdefault("_stored", {})[name] = encoded
        else:
            setattr(self, name, values.decode(encoded))  # `vars` would make every record build a dict

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in vars(self).get("_stored", ()):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self).setdefault(name, values.decode(self._stored[name]))

    def _fields(self) -> dict[str, Field[Any]]:
        return self.__dataclass_fields__

    def _held(self, name: str) -> Any:
        """The field's value, without any check that a subclass makes on reading it."""
        return vars(self)[name] if name in vars(self) else getattr(self, name)

    def _encoded(self, name: str) -> Encoded:
        """One that has been read may have been changed."""
        own = vars(self)
        return values.pack(own[name]) if name in own else own["_stored"][name]

    def _is_stored(self, name: str) -> bool:
        return name in vars(self).get("_stored", ())

    def _plain(self, name: str) -> Any:
        return values.plain(self._encoded(name)) if self._is_stored(name) else self._held(name)

    def _shown(self, name: str) -> str:
        try:
            return repr(self._held(name))
        except ImportError as error:
            return f"<needs {error.name}>"

    def _has_same(self, other: "Lazy", name: str) -> bool:
        if self._is_stored(name) or other._is_stored(name):  # the == of an array gives no single answer
            return values.canonical(self._encoded(name)) == values.canonical(other._encoded(name))
        return [self._held(name)] == [other._held(name)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lazy) or other._fields() is not self._fields():
            return NotImplemented
        return all(self._has_same(other, name) for name, field in self._fields().items() if field.compare)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={self._shown(name)}' for name in self._fields())})"


def plain_view(record: Lazy, field: str | None = None) -> Any:
    """A record's field with its value as plain JSON, or a dict of them all. It imports no library."""
    return {name: record._plain(name) for name in record._fields()} if field is None else record._plain(field)
