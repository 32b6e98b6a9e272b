"""Where a store is, and how to say so without a secret."""

from __future__ import annotations

import os
import re
import zlib

from runner.model.errors import StoreError
from runner.model.units import shown

DEFAULT = ".runner/jobs.db"


class Location:
    def __init__(self, given: str | os.PathLike[str] | None) -> None:
        if not isinstance(given, str | os.PathLike | None):
            raise ValueError(f"the store must be a path or a postgresql:// URL, not {shown(given)}")
        text = os.environ.get("RUNNER_DB") or DEFAULT if given is None else os.fspath(given)
        self.is_postgres = text.startswith(("postgresql://", "postgres://"))
        if self.is_postgres:
            self.address = text
        elif scheme := re.match(r"\s*([A-Za-z][\w+.-]+):/", text):
            raise ValueError(f"the store must be a file path or start with postgresql://, not {scheme[1]}:/")
        elif re.search(r"(^|\s)(\w*password|\w*secret|scram_\w+|dbname)\s*=", text):
            raise ValueError("give a PostgreSQL store as a postgresql:// URL")
        elif not text.strip() or text == ":memory:":
            raise ValueError("the store must be a file, since several processes share it")
        else:
            self.address = os.path.realpath(os.path.expanduser(text))

    def __str__(self) -> str:
        if not self.is_postgres:
            return self.address
        require_psycopg()
        from runner.store import urls

        return urls.masked(urls.parse(self.address))

    @property
    def identity(self) -> str:
        """Equal for two locations that name one store in the same way."""
        if not self.is_postgres:
            return _digest(self.address)
        require_psycopg()
        from runner.store import urls

        return _digest(urls.without_secrets(urls.parse(self.address)))

    @property
    def marks(self) -> str:
        """What another process gives to `has_marks`."""
        return f"{_digest(self.address)} {self.identity}"

    def has_marks(self, marks: str) -> bool:
        # The very same text needs no parsing, which spares a job the import of psycopg.
        spelling, _, identity = marks.partition(" ")
        return spelling == _digest(self.address) or identity == self.identity


def require_psycopg() -> None:
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise StoreError("PostgreSQL needs psycopg: install runner-jobs with its [postgres] extra") from None


def _digest(text: str) -> str:
    data = os.fsencode(text)
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"
