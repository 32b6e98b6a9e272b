"""Making users' text safe to print."""

import re

_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff{}]"


def printable(text: str, *, lines: bool = False) -> str:
    """The text with its control characters escaped, so that a terminal shows them as text."""
    if lines:
        text = text.replace("\r\n", "\n")
    return re.sub(_UNSAFE.format("" if lines else "\n\t"), lambda match: ascii(match[0])[1:-1], text)
