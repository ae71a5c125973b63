"""Text tables as people save them: any separator, decimal commas, titles, comments, empty rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from secondlight.core.columns import plain
from secondlight.core.errors import InputError
from secondlight.core.notes import note

SAMPLED_LINES = 200
MOST_COLUMNS = 5000
BLANKS = [
    *("", "nan", "NaN", "NAN", "NA", "<NA>", "N/A", "n/a", "null", "NULL", "None"),
    *("-", "--", "---", "...", "\\nodata", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!"),
]
NUMBER = re.compile(r"[-+−]?(?:(?:\d[\d.,]*|[.,]\d+)(?:[eEdD][-+−]?\d+)?|inf|nan)", re.IGNORECASE)
# A word or quoted phrase, with any unit that follows it: `flux (erg / s)`.
WORD = re.compile(r'"[^"]*"|[^\s(\[]+(?:\s?(?:\([^()]*\)|\[[^\[\]]*\]))?|\S+')
# Blank lines, rules, bare separators and a spreadsheet's `sep=;` hint.
FILLER = re.compile(r'[\s,;|"=+-]*|sep=.|```\w*')
QUOTED_CELL = re.compile(r'(?<![^,;\t\r\n])"(?:[^"]|"")*+"(?![^,;\t\r\n])')
NUMERIC_CELL = re.compile(r'(?<![^\s,;|"])[-+−]?\.?\d[\d.]*+(?:[eE][-+]?\d+)?(?![^\s,;|"])')
TOTAL = re.compile(
    r'(?i)(?:^[\s,;|"]*(?:sum|mean|average|count)|(?:^|[,;|\t])[ "]*(?:grand |sub)?totals?)'
    r':?(?:["\s]*(?:[,;|\t]|$)| +[-\d])'
)
MOST_TOTALS = 3


def parse_delimited(text: str, known_names: Iterable[str]) -> Iterator[pa.Table]:
    """The tables in a text, whose headers, if they have any, hold some of `known_names`.

    Without a header the columns are named `col1`, `col2` and so on.
    """
    known, lines = {plain(name) for name in known_names}, text.splitlines()
    if any(line.count('"') % 2 for line in lines):  # NumPy wraps a long array over several lines
        lines = QUOTED_CELL.sub(lambda cell: re.sub(r"[\r\n]+", " ", cell[0]), text).splitlines()
    lines = [line for line in lines if not FILLER.fullmatch(line)]
    for start, stop in pairwise([0, *_later_headers(lines, known), len(lines)]):
        yield _table(_without_totals(lines[start:stop]), known)


def _later_headers(lines: list[str], known: set[str]) -> Iterator[int]:
    """Where another table starts, as it does in files that were joined with `cat`."""
    header, header_at = set[str](), -1
    for index, line in enumerate(lines):
        if NUMERIC_CELL.search(line):
            continue
        words = {plain(word) for word in re.split(r"[,;|\t]| (?![(\[])", line)} - {""}
        is_named = 2 * len(words & (known | header)) > len(words) or len(words & known) > 1
        if is_named and (len(words & known) >= min(2, len(words)) or words == header):
            if header and (words == header or not _is_comment(line)):
                above = (n for n in range(index - 1, header_at, -1) if not _is_comment(lines[n]))
                rows = (n for n in above if _is_row_under(lines[header_at], lines[n]))
                yield from (last + 1 for last in islice(rows, 1))
            header, header_at = words, index


def _is_row_under(header: str, line: str) -> bool:
    """Roughly, and fast: whether a line has the header's separators, which a title has not."""
    counts = [(header.count(mark), line.count(mark)) for mark in "\t;|,"]
    if any(wanted for wanted, _ in counts):
        return any(0 < wanted <= found for wanted, found in counts)
    words = len(WORD.findall(line))
    return words == len(WORD.findall(header.lstrip("#% "))) or (words > 1 and line[-1].isdigit())


def _without_totals(lines: list[str]) -> list[str]:
    """A spreadsheet's closing rows of sums and means are no objects."""
    end = len(lines)
    while end > max(len(lines) - MOST_TOTALS, 2) and TOTAL.search(lines[end - 1]):
        end -= 1
    if end == len(lines) or TOTAL.search(lines[end - 1]):  # then the word is a value like any other
        return lines
    note("a closing row of totals was left out")
    return lines[:end]


def _table(lines: list[str], known: set[str]) -> pa.Table:
    rows = [line for line in lines if not _is_comment(line)]
    if not rows:
        raise InputError("no rows of data")
    separator, width = _layout(rows[:2], rows[-SAMPLED_LINES:])
    if width > MOST_COLUMNS:
        raise InputError(f"has {width:,} columns, over the limit of {MOST_COLUMNS:,}")
    names, start = _header(lines[: 10 * SAMPLED_LINES], separator, width, known)
    body = [line for line in lines[start:] if not _is_comment(line)]
    if body and (units := _units_row(body[:2], separator)):
        names = [
            f"{n} ({u.strip('()[]')})" if u not in BLANKS else n
            for n, u in zip(names, units, strict=False)
        ]
        body = body[1:]
    if not body:
        raise InputError("no rows of data")
    if separator == " ":
        separator, body = "\t", ["\t".join(WORD.findall(line)) for line in body]
    cells = _split_all(body, separator, names)
    comma_is_decimal = _comma_is_decimal(cells, separator)
    return pa.table([_typed(column, comma_is_decimal) for column in cells.columns], names=names)


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(("#", "%", "\\"))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [word.strip('"') for word in WORD.findall(line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _all_numbers(cells: list[str]) -> bool:
    return any(cells) and all(cell in BLANKS or NUMBER.fullmatch(cell) for cell in cells)


def _layout(first: list[str], rows: list[str]) -> tuple[str, int]:
    """The separator that splits most rows into the same number of cells, and that number."""
    last = _split(rows[-1], " ")
    spaced_numbers = len(last) > 1 and all(re.fullmatch(r"\S*\d|nan", cell) for cell in last)
    # Under a header with commas alone, any other mark is part of some cell's text.
    by_commas = {len(_split(row, ",")) for row in (*first, rows[-1])}
    has_only_commas = len(by_commas) == 1 and min(by_commas) > 2 and not set(first[0]) & set("\t;|")
    for separator in ", " if has_only_commas else "\t;|, ":
        if separator == "," and spaced_numbers and _all_numbers(last):
            continue  # `1,5 2,5`: these commas are decimal marks
        widths = Counter(len(_split(row, separator)) for row in reversed(rows))
        width, count = widths.most_common(1)[0]
        if width > 1 and 2 * count >= len(rows):
            return separator, width
    return "\t", 1


def _header(lines: list[str], separator: str, width: int, known: set[str]) -> tuple[list[str], int]:
    """The column names, and the index of the line after them."""
    best: tuple[float, list[str], int] = (0, [], 0)
    above: tuple[int, list[str]] = (-1, [])
    first_numbers = None
    for index, line in enumerate(lines):
        cells = _split(line.lstrip("#% ") if _is_comment(line) else line, separator)
        if not _is_comment(line) and len(cells) == width and _all_numbers(cells):
            first_numbers = index
            break
        if len(cells) != width and _is_comment(line):
            cells = _split(line.lstrip("#% "), " ")
        if len(cells) != width:
            continue
        matches = sum(plain(cell) in known for cell in cells)
        rank = matches + (0 if _is_comment(line) else 0.5)
        if matches and rank > best[0]:
            best = (rank, cells, index + 1)
        above = (index + 1, cells)
    if not best[0] and above[0] == first_numbers:
        best = (1, above[1], above[0])
    if best[0]:
        return [name or f"col{n}" for n, name in enumerate(best[1], 1)], best[2]
    if first_numbers is None:
        # No name is known: keep the first row as the header, so that errors can list it.
        names = _split(next(line for line in lines if not _is_comment(line)), separator)
        return names + [f"col{n + 1}" for n in range(len(names), width)], 1
    return [f"col{n + 1}" for n in range(width)], first_numbers


def _units_row(rows: list[str], separator: str) -> list[str] | None:
    """The first row, if it holds words wherever the second holds numbers, as VizieR's does."""
    if len(rows) < 2:
        return None
    first, second = (_split(row, separator) for row in rows)
    if len(first) != len(second) or any(NUMBER.fullmatch(cell) for cell in first):
        return None
    above = [a for a, b in zip(first, second, strict=True) if NUMBER.fullmatch(b)]
    return first if sum(a not in BLANKS and not a[-1].isdigit() for a in above) > 1 else None


def _split_all(rows: list[str], separator: str, names: list[str]) -> pa.Table:
    keys = [str(n) for n in range(len(names))]
    ragged = []

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    text = "\n".join([*rows, ""])
    cells = pyarrow.csv.read_csv(
        io.BytesIO(text.encode()),
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=keep),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    if ragged:
        row = ragged[0]
        raise InputError(
            f"data row {row.number} has {row.actual_columns} cells, not {len(names)}: "
            f"{row.text[:60]!r}"
        )
    if text.isascii() and not any(space in text for space in {" ", "\t"} - {separator}):
        return cells
    return pa.table([_tidied(column) for column in cells.columns], names=keys)


def _tidied(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without spaces around a cell, or between a number's thousands."""
    text = pc.utf8_trim_whitespace(text)
    grouped = pc.match_substring_regex(text, r"^-?\d{1,3}( \d{3})+([.,]\d+)?$")
    return pc.if_else(grouped, pc.replace_substring(text, " ", ""), text)


def _comma_is_decimal(cells: pa.Table, separator: str) -> bool:
    """Whether the commas inside this table's numbers mark decimals, rather than thousands."""
    sample = [
        cell
        for column in cells.slice(0, 10 * SAMPLED_LINES).columns
        for cell in column.filter(pc.match_substring(column, ",")).to_pylist()
        if NUMBER.fullmatch(cell)
    ]
    if not sample:
        return False
    if not all(re.fullmatch(r"[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", cell) for cell in sample):
        return True
    if any(pc.any(pc.match_substring_regex(c, r"^[-+\d,]*\.\d+$")).as_py() for c in cells.columns):
        return False
    if separator == ";" or any(cell.count(",") > 1 for cell in sample):
        return all(cell.count(",") == 1 for cell in sample)
    raise InputError(
        f"the comma in {sample[0]} could mark decimals or thousands; save with decimal points"
    )


def _typed(text: pa.ChunkedArray, comma_is_decimal: bool) -> pa.ChunkedArray:
    """A column as integers if it can be, else as floats, else as the text that it is."""
    text = pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text)
    if pc.all(pc.ascii_is_decimal(text)).as_py() and pc.any(pc.match_like(text, "0_%")).as_py():
        return text  # names such as 007
    if (numbers := _as_numbers(text)) is not None:
        return numbers
    if not pc.all(pc.match_substring_regex(text, f"(?i)^(?:{NUMBER.pattern})$")).as_py():
        return text
    respelt = text
    marks = [(".", ""), (",", ".")] if comma_is_decimal else [(",", "")]
    if comma_is_decimal and not pc.any(pc.match_substring_regex(text, r"\..*,")).as_py():
        marks = marks[1:]
    for old, new in [*marks, ("−", "-"), ("D", "e"), ("d", "e")]:
        respelt = pc.replace_substring(respelt, old, new)
    return text if (numbers := _as_numbers(respelt)) is None else numbers


def _as_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            text[:SAMPLED_LINES].cast(kind)  # each cell that fails is slow, so a few go first
            return text.cast(kind)
    return None
