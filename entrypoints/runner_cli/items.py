"""Reading the inputs of `runner map`: lines, NUL-separated names, JSON, JSON Lines or CSV."""

from __future__ import annotations

import codecs
import io
import itertools
import json
import os
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import runner
from runner_cli import tables

FORMATS = ("lines", "json", "jsonl", "csv")
_BY_EXTENSION = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}
_LONGEST_LINE = 64 << 20
_SUSPECT = re.compile("[\0\udc80-\udcff]")


def format_of(path: str | None) -> str:
    return _BY_EXTENSION.get(os.path.splitext(path or "")[1].lower(), "lines")


def read(stream: io.BufferedReader, source: str, format: str, delimiter: str | None) -> Iterator[Any]:
    try:
        if format == "nul":
            yield from _names(stream)
        elif format == "csv":
            yield from tables.rows(
                _lines(stream, keep_names=False), delimiter, source.lower().endswith(".tsv")
            )
        elif format == "json":
            yield from _document(_lines(stream, keep_names=False, longest=-1))
        else:
            for number, line in enumerate(_lines(stream, format == "lines", piped=source == "stdin"), 1):
                if line.strip():
                    line = line.rstrip("\r\n")
                    yield _trimmed(line, source) if format == "lines" else _json(line, number)
    except ValueError as error:
        raise ValueError(f"{source}: {error}; nothing was submitted") from None


def checked(items: Iterable[Any]) -> Iterator[Any]:
    """Reads them all, to a temporary file, so that a bad line is found before any job is pushed."""
    spool, source = tempfile.TemporaryFile(), iter(items)  # noqa: SIM115
    pages = 0
    while page := list(itertools.islice(source, 200)):
        pickle.dump(page, spool)
        pages += 1
    spool.seek(0)

    def replay() -> Iterator[Any]:
        with spool:
            for _ in range(pages):
                yield from pickle.load(spool)

    return replay()


def _names(stream: io.BufferedReader) -> Iterator[str]:
    rest = b""
    while block := stream.read(1 << 20):
        *names, rest = (rest + block).split(b"\0")
        if len(rest) > _LONGEST_LINE:
            raise ValueError("an item is past the limit of 64 MB")
        yield from map(os.fsdecode, filter(None, names))
    if rest:
        yield os.fsdecode(rest)


def _lines(
    stream: io.BufferedReader, keep_names: bool, piped: bool = False, longest: int = _LONGEST_LINE
) -> Iterator[str]:
    """With `keep_names`, bytes that are not UTF-8 may be a file's name, and then pass intact."""
    encoding = "utf-16" if stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    decoded = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
    number = 0
    try:
        for number, line in enumerate(iter(lambda: decoded.readline(longest), ""), 1):
            if len(line) == longest:
                raise ValueError(f"line {number} is past the limit of 64 MB")
            if "\0" in line:
                raise ValueError(
                    f"line {number} holds a NUL: use -0 for names from -print0, or save it as UTF-8"
                )
            if not line.isascii() and _SUSPECT.search(line):  # noqa: SIM102
                if not (keep_names and (piped or os.path.lexists(line.rstrip("\r\n")))):
                    raise ValueError(
                        f"line {number} is not UTF-8, and its encoding is unknown: save it as UTF-8"
                    )
            yield line.removeprefix("\ufeff")  # concatenated files each start with a byte order mark
    except UnicodeError:
        raise ValueError(f"the text after line {number} is not valid UTF-16") from None


def _trimmed(line: str, source: str) -> str:
    """Drops trailing spaces from a line of a list file, unless a file has that exact name."""
    is_accidental = line[-1] in " \t" and source != "stdin" and not os.path.lexists(line)
    return line.rstrip(" \t") if is_accidental else line


def _document(lines: Iterator[str]) -> Iterator[Any]:
    """The elements of an array, or else one value, or else JSON Lines."""
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < 2 and (line := next(lines, None)) is not None:
        head.append(line)
        if line.strip():
            filled.append(line)
    lines = itertools.chain(head, lines)
    if not filled or (len(filled) == 2 and _is_json(filled[0])):
        yield from (_json(line, number) for number, line in enumerate(lines, 1) if line.strip())
        return
    try:
        whole = json.loads("".join(lines).replace("\r\n", "\n").replace("\r", "\n"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno} is not valid JSON: {error.msg} at character {error.colno}"
        ) from None
    for number, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
        runner.check_value(item, f"item {number}")
        yield item


def _is_json(line: str) -> bool:
    try:
        runner.parse_json(line)
    except ValueError:
        return False
    return True


def _json(line: str, number: int) -> Any:
    value = runner.parse_json(line, f"line {number}")
    if len(line) > 400:  # a shorter line cannot exceed any limit
        runner.check_value(value, f"line {number}")
    return value
