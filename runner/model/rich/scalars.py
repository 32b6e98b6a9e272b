"""The standard library's scalars. Each module is imported only when a value needs it."""

import sys
from typing import Any

from runner.model.rich.tree import Node, Refusal

KINDS = ("decimal", "complex", "uuid", "path", "timedelta", "date", "datetime", "time")


def loaded(module: str, name: str) -> Any:
    """A class for `isinstance`. No instance exists without its module."""
    return getattr(sys.modules.get(module), name, ())


def write(value: Any, exact: bool) -> Node | None:
    if isinstance(value, loaded("decimal", "Decimal")):
        return {"$": "decimal", "text": str(value)}
    if not exact:
        return None
    if isinstance(value, complex):
        return {"$": "complex", "items": [value.real, value.imag]}
    if isinstance(value, loaded("uuid", "UUID")):
        return {"$": "uuid", "text": str(value)}
    if isinstance(value, loaded("pathlib", "PurePath")):
        names = ("PosixPath", "PureWindowsPath", "PurePosixPath")
        name = next((name for name in names if isinstance(value, loaded("pathlib", name))), "PurePath")
        return {"$": "path", "text": str(value), "class": name}
    if isinstance(value, loaded("datetime", "timedelta")):
        return {
            "$": "timedelta",
            "micros": (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds,
        }
    for kind in ("datetime", "time"):
        if isinstance(value, loaded("datetime", kind)):
            return {"$": kind, "text": value.isoformat(), "zone": _zone(value.tzinfo), "fold": value.fold}
    if isinstance(value, loaded("datetime", "date")):
        return {"$": "date", "text": value.isoformat()}
    return None


def _zone(zone: Any) -> str | None:
    """None where the offset in the text says all."""
    if zone is None or isinstance(zone, loaded("datetime", "timezone")):
        return None
    if isinstance(zone, loaded("zoneinfo", "ZoneInfo")) and zone.key:
        return str(zone.key)
    raise Refusal(f"has a time zone of type {type(zone).__name__}, which cannot be stored: use zoneinfo")


def read(node: Node) -> Any:
    match node["$"]:
        case "decimal":
            from decimal import Decimal

            return Decimal(node["text"])
        case "complex":
            return complex(*node["items"])
        case "uuid":
            from uuid import UUID

            return UUID(node["text"])
        case "path":
            import pathlib

            return getattr(pathlib, node["class"])(node["text"])
    import datetime

    if node["$"] == "timedelta":
        return datetime.timedelta(microseconds=node["micros"])
    value = getattr(datetime, node["$"]).fromisoformat(node["text"])
    if node.get("zone"):
        from zoneinfo import ZoneInfo

        value = value.replace(tzinfo=ZoneInfo(node["zone"]))
    return value.replace(fold=1) if node.get("fold") else value
