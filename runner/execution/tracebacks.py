"""From an exception or a stack to a failure, and to the user's own line in it."""

import os
from collections.abc import Sequence

import runner_pool
from runner.model import outcomes
from runner.model.units import Moment
from runner_pool.origins import is_installed

_PACKAGES = (os.path.dirname(os.path.dirname(__file__)) + os.sep, runner_pool.__path__[0] + os.sep)
_NOT_USERS = (*_PACKAGES, os.path.dirname(os.__file__) + os.sep, "<frozen ")


def failure_from(
    error: BaseException, retry_mode: str = outcomes.BACK_OFF, delay: Moment | None = None
) -> outcomes.Failed:
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_NOT_USERS):
        frames = frames.tb_next
    try:
        stack = "".join(traceback.format_exception(type(error), error, frames))
    except BaseException:
        stack = "".join(traceback.format_tb(frames))
    site = site_of([(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(frames)][::-1])
    return outcomes.failed(
        "exception", type(error).__name__, message_of(error), stack, site, retry_mode, delay
    )


def message_of(error: BaseException) -> str:
    try:
        return "".join([str(error), ""])  # joining makes a plain str of a subclass
    except BaseException:
        return "(its message could not be printed)"


def site_of(lines: Sequence[tuple[str, int]]) -> str:
    """The innermost line of the user's own code, among files and lines listed from the inside out."""
    for filename, line in [(filename, line) for filename, line in lines if is_users(filename)] or lines:
        return f"{os.path.basename(filename)}:{line}"
    return ""


def is_ours(filename: str) -> bool:
    return filename.startswith(_PACKAGES) or filename == "<string>"


def is_users(filename: str) -> bool:
    return not (filename.startswith((*_NOT_USERS, "<string>")) or is_installed(filename))
