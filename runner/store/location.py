"""Where a store is, and how to say so without a password."""

from __future__ import annotations

import os
import re
import zlib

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
        elif re.search(r"(^|\s)(password|dbname)\s*=", text):
            raise ValueError("give a PostgreSQL store as a postgresql:// URL")
        elif not text.strip() or text == ":memory:":
            raise ValueError("the store must be a file, since several processes share it")
        else:
            self.address = os.path.realpath(os.path.expanduser(text))

    def __str__(self) -> str:
        if not self.is_postgres:
            return self.address
        # Greedy, since a password may hold an unescaped @ or /.
        hidden = re.sub(r"(?si)([?&]\w*password=).*", r"\1***", self.address)
        return re.sub(r"(?s)(://[^:/]*:).*@", r"\1***@", hidden)

    @property
    def identity(self) -> str:
        """Equal for two locations that name one store in the same way."""
        text = os.fsencode(str(self).replace(":***@", "@").replace("postgres://", "postgresql://", 1))
        return f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"
