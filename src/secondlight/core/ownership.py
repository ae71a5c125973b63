"""Telling the files that secondlight wrote from a user's own, by what the files themselves hold."""

import csv
import html
import json
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits

from secondlight.core.columns import plain
from secondlight.core.errors import InputError, parsing
from secondlight.core.files import MEGABYTE
from secondlight.core.headers import released_headers
from secondlight.core.journal.shared import is_unedited

FIGURE_FORMATS = (".png", ".pdf", ".svg")
PNG_AT_120_DPI = b"pHYs" + (4724).to_bytes(4)
# Matplotlib's own 6.4 inches, which none of our figures has.
DEFAULT_WIDTH = re.compile(rb'IHDR\0\0\x03\0|MediaBox \[ 0 0 460.8|width="460.8pt"')
VERSION = re.compile(r"""secondlight["']?:["']?\d""")
SEAL = re.compile(r"""seal["']?:["']?([a-z-]+)/([0-9a-f]{8})""")
XP_COLUMN = re.compile(r"[br]p_coefficient(s|_errors|_correlations)|flux(_error)?")


def seal(command: str, columns: Sequence[str]) -> str:
    """Part of a table's provenance. Libraries keep that when a user adds a column; this breaks."""
    return f"{command.replace(' ', '-')}/{zlib.crc32(' '.join(map(plain, columns)).encode()):08x}"


@dataclass(frozen=True)
class Marks:
    """What a file shows of where it came from."""

    # It has our provenance or, being CSV, a header that is quoted as ours are.
    is_marked: bool = False
    columns: tuple[str, ...] = ()
    sealed_as: str = ""
    # Drawn as the first release drew, which put no provenance in figures.
    is_unsigned_figure: bool = False

    @classmethod
    def of(cls, path: Path) -> "Marks":
        try:
            with parsing("result"):
                return READERS.get(path.suffix.lower(), _other)(path)
        except InputError:
            return cls()

    @property
    def command(self) -> str:
        """As the seal spells it; empty if the file does not say."""
        return self.sealed_as.partition("/")[0] or released_headers().get(self.columns, "")

    @property
    def is_ours(self) -> bool:
        if self.sealed_as:
            return self.is_marked and self.sealed_as == seal(self.command, self.columns)
        return self.is_marked and (not self.columns or self.columns in released_headers())

    @property
    def began_as_ours(self) -> bool:
        """True also for a result that has since been given more columns."""
        return self.is_ours or any(
            len(header) > 5 and set(header) <= set(self.columns) for header in released_headers()
        )

    def is_like(self, new: "Marks") -> bool:
        """Whether this is an earlier version of a table that passes its input's columns on."""
        endings = [
            self.columns[len(header) :]
            for header in released_headers()
            if self.columns[: len(header)] == header and len(header) > 5
        ]
        return self.is_marked and (
            self.columns == new.columns or any(new.columns[-len(e) :] == e for e in endings if e)
        )


def _with_provenance(columns: Sequence[str], metadata: str) -> Marks:
    text = re.sub(r"[\s#]", "", metadata)  # each format wraps long lines in its own way
    sealed = SEAL.search(text)
    return Marks(
        bool(VERSION.search(text)), tuple(columns), "/".join(sealed.groups()) if sealed else ""
    )


def _head(path: Path, size: int = MEGABYTE) -> str:
    with path.open("rb") as stream:
        return stream.read(size).decode(errors="replace")


def _csv(path: Path) -> Marks:
    with path.open("rb") as stream:
        line = stream.readline(MEGABYTE).decode(errors="replace")
    columns = next(csv.reader([line]))
    return Marks(line == ",".join(f'"{name}"' for name in columns) + "\n", tuple(columns))


def _ecsv(path: Path) -> Marks:
    comments, names = re.match(r"((?:#.*\n)*)(.*)", _head(path)).groups()  # type: ignore[union-attr]
    return _with_provenance(next(csv.reader([names], delimiter=" ")), comments)


def _fits(path: Path) -> Marks:
    if "NAXIS   =                    0" not in _head(path, 400):
        return Marks()  # an image, which saves opening most spectra
    with fits.open(path) as hdus:
        if "COMMENT" not in hdus[1].header or len(hdus) > 2:
            return Marks()
        return _with_provenance(hdus[1].columns.names, "".join(hdus[1].header["COMMENT"]))


def _votable(path: Path) -> Marks:
    head = _head(path).partition("<DATA>")[0]
    names = re.findall(r'<FIELD [^>]*\bname="([^"]*)"', head)
    return _with_provenance(list(map(html.unescape, names)), html.unescape(head))


def _parquet(path: Path) -> Marks:
    file = pq.ParquetFile(path)
    schema = file.schema_arrow
    if schema.metadata:
        return _with_provenance(schema.names, schema.metadata.get(b"table_meta_yaml", b"").decode())
    # Format 1 stored XP spectra with no provenance, in a layout that no library's defaults give.
    is_stored_xp = (
        schema.names[0] == "source_id"
        and all(map(XP_COLUMN.fullmatch, schema.names[1:]))
        and all(map(pa.types.is_fixed_size_list, schema.types[1:]))
        and file.metadata.row_group(0).column(0).compression == "UNCOMPRESSED"
    )
    return Marks(is_stored_xp, tuple(schema.names), seal("", schema.names) * is_stored_xp)


def _saved(path: Path) -> Marks:
    with path.open("rb") as stream:
        return Marks("secondlight" in json.loads(str(np.lib.npyio.NpzFile(stream)["metadata"])))


def _figure(path: Path) -> Marks:
    with path.open("rb") as stream:
        ends = stream.read(MEGABYTE)
        stream.seek(max(path.stat().st_size - MEGABYTE, 0))  # PDF keeps its metadata at the end
        ends += stream.read()
    creator = re.search(rb"(Software\0|/Creator \(|<dc:title>)secondlight \d", ends)
    at_our_resolution = path.suffix.lower() != ".png" or PNG_AT_120_DPI in ends
    is_like_ours = at_our_resolution and not DEFAULT_WIDTH.search(ends)
    return Marks(bool(creator), is_unsigned_figure=b"Matplotlib" in ends and is_like_ours)


def _other(path: Path) -> Marks:
    """A report or a saved model, whose names are free; or else none of ours."""
    head = _head(path, 1000)
    return _saved(path) if head.startswith("PK") else Marks("<title>secondlight report<" in head)


READERS: dict[str, Callable[[Path], Marks]] = {
    **{".csv": _csv, ".ecsv": _ecsv, ".fits": _fits, ".vot": _votable, ".xml": _votable},
    **{".parquet": _parquet, **dict.fromkeys(FIGURE_FORMATS, _figure)},
    **dict.fromkeys((".tex", ".mrt"), lambda path: Marks(is_unedited(path.read_text("utf-8")))),
    ".json": lambda path: Marks({"secondlight", "metrics"} <= json.loads(_head(path)).keys()),
}
