"""Templates, and how values become text in them."""

import json
import math
import time
from datetime import datetime
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from runner import format_duration, format_relative, format_size, plain_view, printable
from runner_web.reading import jobs_of


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    shared = {"section": template, "store": jobs_of(request).location, "now": now_ms(), "live": True}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values), status)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def url(path: str, /, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def _as_text(value: Any) -> Any:
    """Every value that a template prints passes here, and is then escaped."""
    return printable(value, lines=True) if isinstance(value, str) and not isinstance(value, Markup) else value


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def _json(value: Any, limit: int, indent: int | None = None) -> str:
    """Encodes only as much as will be shown. NaN stays NaN, as the handler sees it."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value):
        text += piece[: limit + 1]
        if len(text) > limit:
            break
    return _clip(text, limit)


def _instant(ms: int, zone: str | None = None, form: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    try:
        return (
            datetime.fromtimestamp(ms / 1000, ZoneInfo("UTC"))
            .astimezone(ZoneInfo(zone) if zone else None)
            .strftime(form)
        )
    except (OverflowError, ValueError):
        return "beyond the calendar"


def _percent(progress: dict[str, Any] | None) -> float | None:
    """None unless the job reported a total that makes sense."""
    try:
        share = progress["done"] / progress["total"] if progress else math.nan
    except (TypeError, ArithmeticError):
        return None
    return 100 * min(max(share, 0), 1) if math.isfinite(share) else None


_templates = Environment(
    loader=PackageLoader("runner_web"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["url"] = url
_templates.filters.update(
    clip=_clip,
    plain=plain_view,
    json=_json,
    relative=format_relative,
    instant=_instant,
    percent=_percent,
    number="{:,}".format,
    duration=lambda ms: format_duration(max(ms, 0)),
    size=format_size,
)
