"""CSV as people save it: each row becomes a dict of strings, or the error names the line."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator

_DELIMITERS = ",;\t|"
_QUOTED = re.compile(rf'(?<![^{_DELIMITERS}\r\n ])"([^"]*(?:""[^"]*)*)"')
_SAMPLE = 50
_TITLE = "if line {} is a title or a comment, remove it so that the header comes first"


def rows(lines: Iterator[str], delimiter: str | None, is_tsv: bool) -> Iterator[dict[str, str]]:
    csv.field_size_limit(64 << 20)
    sample = list(itertools.islice(lines, _SAMPLE))
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's own hint
        delimiter, sample[0] = delimiter or declared[1], "\n"
    elif sample and re.fullmatch(r"#TYPE [\w.:`+]+\s*", sample[0]):  # from PowerShell's Export-Csv
        sample[0] = "\n"
    delimiter = delimiter or _delimiter(sample, is_tsv)
    first = next((line for line in sample if line.strip(f'{delimiter}" \r\n')), "")
    records = _records(itertools.chain(sample, lines), delimiter, padded=f"{delimiter} " in first)
    top, header = next(records, (0, []))
    header = [name.strip() for name in header]
    named = [name for name in header if name]
    if repeated := {name for name in named if named.count(name) > 1}:
        raise ValueError(f"line {top}: the header has the column {min(repeated)!r} twice")
    needed = max((index + 1 for index, name in enumerate(header) if name), default=0)
    for count, (number, cells) in enumerate(records):
        hint = f"; {_TITLE.format(top)}" if count == 0 else ""
        if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(
                f"line {number} has {len(cells)} field(s), but the header on line {top} has {needed}{hint}"
            )
        if len(named) < len(header):
            for column, (name, cell) in enumerate(zip(header, cells, strict=False), 1):
                if cell.strip() and not name:
                    if column == 1 and all(header[1:]):
                        hint = "; name it or, if it is a data frame's index, save without it"
                    raise ValueError(
                        f"line {number} has a value in column {column}, which line {top} does not name{hint}"
                    )
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name}
        if len(named) > 1 and list(row.values()) == named:
            raise ValueError(f"line {number} repeats the header; remove it")
        yield row


def _records(lines: Iterable[str], delimiter: str, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    start = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield start, [cell.replace("\r\n", "\n") for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start} is not valid CSV ({error}); look for a stray quote") from None


def _delimiter(sample: list[str], is_tsv: bool) -> str:
    sample = list(io.StringIO(_QUOTED.sub(lambda match: "x" if match[1] else "", "".join(sample)), None))
    widths = {
        each: [len(cells) for cells in csv.reader(sample, delimiter=each) if any(map(str.strip, cells))]
        for each in _DELIMITERS
    }
    splitting = [each for each in _DELIMITERS if widths[each] and widths[each][0] > 1]
    if is_tsv and "\t" in splitting:
        return "\t"
    if not splitting:
        # One column, unless every later row splits alike: then the first line is no header.
        for each in ";\t":
            if len(widths[each]) > 2 and len(set(widths[each][1:])) == 1 and widths[each][1] > 1:
                top = next(number for number, line in enumerate(sample, 1) if line.strip())
                raise ValueError(
                    f"line {top} has one field, but the lines below split at {each!r}; {_TITLE.format(top)}, "
                    "or for one column pass --delimiter ,"
                )
        return ","
    even = [each for each in splitting if len(set(widths[each])) == 1]
    if len(even) > 1:
        raise ValueError(f"the lines split at both {even[0]!r} and {even[1]!r}; choose with --delimiter")
    return max(even or splitting, key=lambda each: widths[each][0])
