"""The IANA name of this process's time zone."""

import os
import re
import time

from runner.model.schedules.calendar import zone

# A POSIX rule of whole hours with no summer time. Its sign is that of the Etc/GMT zones.
_FIXED = re.compile(r"(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?\d{1,2})(?::00){0,2}")


def name() -> str:
    given = os.environ.get("TZ")
    found = _of_system() if given is None else _of_variable(given.removeprefix(":"))
    try:
        zone(found)
    except ValueError:
        what = "this machine's time zone" if given is None else f"TZ={given}"
        raise ValueError(
            f'timezone="local" finds no IANA name for {what}; give one, such as Europe/Paris'
        ) from None
    return found


def _of_variable(value: str) -> str:
    if fixed := _FIXED.fullmatch(value):
        return f"Etc/GMT{int(fixed[1]):+d}" if int(fixed[1]) else "UTC"
    if value == "/etc/localtime":
        return _of_system()
    if os.path.isabs(value):
        return os.path.realpath(value).rpartition("/zoneinfo/")[2]
    return value or "UTC"


def _of_system() -> str:
    import tzlocal

    try:
        found = tzlocal.get_localzone_name()
    except (LookupError, ValueError):  # its settings conflict
        return ""
    return found or ("" if time.timezone or time.daylight else "UTC")
