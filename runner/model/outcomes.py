"""How a run ended, as a plain tuple that can cross a process boundary.

(DONE, result as JSON)
(FAILED, error, where it was raised, fate, delay from `units.moment` or None)
(PARKED, kind of call, its name, deadline or None)
(RELEASED, whether it had raised)    cut short through no fault of its own, so the attempt is not counted
"""

import os
import sys
from typing import Any

Outcome = tuple[Any, ...]

DONE, FAILED, PARKED, RELEASED, CANCELLED = "done", "failed", "parked", "released", "cancelled"
# Fates of a failure, besides the terminal states "dead" and "error".
BACK_OFF, AT_ONCE = "back off", "at once"
_HERE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OURS = (_HERE, os.path.dirname(os.__file__) + os.sep, "<frozen ")


def released(*, had_raised: bool = False) -> Outcome:
    return RELEASED, had_raised


def failed(
    reason: str,
    kind: str,
    message: str,
    stack: str = "",
    site: str = "",
    fate: str = BACK_OFF,
    delay: Any = None,
) -> Outcome:
    error = {
        "message": _clipped(message, 8000),
        "stack": _clipped(stack, 32_000),
        "type": kind,
        "reason": reason,
    }
    return FAILED, error, site, fate, delay


def raised(
    error: BaseException, reason: str = "exception", fate: str = BACK_OFF, delay: Any = None
) -> Outcome:
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_OURS):
        frames = frames.tb_next
    try:
        stack = "".join(traceback.format_exception(type(error), error, frames))
    except BaseException:
        stack = "".join(traceback.format_tb(frames))
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(frames)]
    return failed(reason, type(error).__name__, message_of(error), stack, site_of(places[::-1]), fate, delay)


def message_of(error: BaseException) -> str:
    try:
        return "".join([str(error), ""])  # joining makes a plain str of a subclass
    except BaseException:
        return "(its message could not be printed)"


def site_of(places: list[tuple[str, int]]) -> str:
    """The innermost line of the user's own code, among frames listed from the inside out."""
    own = [place for place in places if is_users(place[0])] or places
    return f"{os.path.basename(own[0][0])}:{own[0][1]}" if own else ""


def is_users(filename: str) -> bool:
    pool = os.path.dirname(getattr(sys.modules.get("runner_pool"), "__file__", _HERE)) + os.sep
    return not (
        filename.startswith((*_OURS, pool, "<string>"))
        or "/site-packages/" in filename
        or "/dist-packages/" in filename
    )


def timed_out(limit: str, stack: str = "", site: str = "") -> Outcome:
    return failed("timeout", "Timeout", f"the job passed its time-out of {limit}", stack, site)


def _clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"
