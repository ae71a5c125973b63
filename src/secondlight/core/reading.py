"""Opening a file, whatever its format, and yielding every table and image in it.

The format is told from the content, since archives misname their files. Nothing else looks at a
file's first bytes.
"""

import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits
from astropy.table import Table
from charset_normalizer import from_bytes
from isal import igzip

from secondlight.core.arrow import from_arrow
from secondlight.core.delimited import parse_delimited
from secondlight.core.errors import InputError, parsing
from secondlight.core.files import MEGABYTE, PathLike

Format = Literal["fits", "parquet", "votable", "zip", "text"]

SIZE_LIMIT = 2048 * MEGABYTE
MOST_PACKING = 50
SIGNATURES: dict[Format, bytes] = {
    "fits": rb"SIMPLE  =",
    "parquet": rb"PAR1",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "votable": rb"(\xef\xbb\xbf)?\s*<(\?xml|VOTABLE|!--)",
}


@dataclass(frozen=True)
class Block:
    """One table or image, or a bare FITS header. Its data are parsed when first asked for."""

    kind: Literal["table", "image", "header"]
    load: Callable[[], Any]
    name: str = ""
    # A FITS header, or a VOTable's parameters.
    header: Mapping[str, Any] = field(default_factory=dict)
    # For FITS, the HDU, which specutils' loaders take.
    hdu: Any = None

    @classmethod
    def of(cls, table: Table) -> "Block":
        return cls("table", lambda: table)

    @cached_property
    def data(self) -> Any:
        with parsing(self.kind):
            return self.load()


@contextmanager
def opened(path: PathLike) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked if it is gzipped."""
    with parsing("file"):
        stream = Path(path).open("rb")  # noqa: SIM115
    with stream:
        is_packed = stream.peek(2)[:2] == b"\x1f\x8b"
        yield cast(IO[bytes], igzip.IGzipFile(fileobj=stream)) if is_packed else stream


def format_of(stream: IO[bytes]) -> Format:
    head = stream.read(1024)
    stream.seek(0)
    return next((name for name, start in SIGNATURES.items() if re.match(start, head)), "text")


def members(stream: IO[bytes], choose: Callable[[list[str]], list[str]]) -> Iterator[IO[bytes]]:
    """The chosen files of a zip; or, if it is no zip, the stream itself."""
    if format_of(stream) != "zip":
        yield stream
        return
    with zipfile.ZipFile(stream) as archive:
        for name in choose(archive.namelist()):
            with archive.open(name) as member:
                yield member


def unpacked_limit(path: PathLike) -> int:
    """Real tables unpack to about ten times their size at most."""
    return 64 * MEGABYTE + MOST_PACKING * Path(path).stat().st_size


def read_bytes(path: PathLike, limit: int) -> bytes:
    with opened(path) as stream, parsing("file"):
        return _read_limited(stream, _limit(path, limit))


def read_blocks(
    path: PathLike,
    known_names: Collection[str] = (),
    text_limit: int = SIZE_LIMIT,
    rewrite: Callable[[str], str] = str,
) -> list[Block]:
    """Every table and image in a file.

    `known_names` help to find the header of a text table. `rewrite` sees text before it is parsed.
    """
    with opened(path) as stream, parsing("file"):
        limit = SIZE_LIMIT if format_of(stream) == "fits" else text_limit
        return blocks_in(stream, _limit(path, limit), known_names, rewrite)


def blocks_in(
    stream: IO[bytes], limit: int, known_names: Collection[str], rewrite: Callable[[str], str] = str
) -> list[Block]:
    kind = format_of(stream)
    if kind == "zip":
        raise InputError("a zip archive or a spreadsheet workbook; unpack it or save it as CSV")
    content = _read_limited(stream, min(limit, SIZE_LIMIT))
    if kind == "text":
        with parsing("text table"):
            return list(map(Block.of, _text_tables(rewrite(_decoded(content)), known_names)))
    parse, title = {
        "fits": (_fits_blocks, "FITS file"),
        "parquet": (_parquet_blocks, "Parquet table"),
        "votable": (_votable_blocks, "VOTable"),
    }[kind]
    with parsing(title):
        return list(parse(content))


def _limit(path: PathLike, limit: int) -> int:
    if Path(path).stat().st_size > limit:
        raise _too_large(limit)
    return min(limit, unpacked_limit(path))


def _read_limited(stream: IO[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    while block := stream.read(MEGABYTE):
        if content.tell() + len(block) > limit:
            raise _too_large(limit)
        content.write(block)
    if not content.tell():
        raise InputError("empty file")
    return content.getvalue()


def _too_large(limit: int) -> InputError:
    return InputError(f"larger than the limit of {limit // MEGABYTE} MB")


def _fits_blocks(content: bytes) -> Iterator[Block]:
    if b"XTENSION=" in content:
        hdus = fits.open(io.BytesIO(content), ignore_missing_end=True, character_as_bytes=False)
    else:  # twice as fast, which counts in a folder of thousands
        hdus = [fits.PrimaryHDU.fromstring(content, ignore_missing_end=True)]
    for hdu in hdus:
        is_table = isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and not hdu.is_image
        if (size := hdu.size if is_table else math.prod(hdu.shape or [0])) > MOST_PACKING * len(
            content
        ):
            raise InputError("truncated FITS file")
        if is_table:
            load = partial(Table.read, hdu, unit_parse_strict="silent")
            yield Block("table", load, hdu.name, hdu.header, hdu)
        else:
            kind: Literal["image", "header"] = "image" if size else "header"
            yield Block(kind, partial(_image, hdu), hdu.name, hdu.header, hdu)


def _image(hdu: Any) -> np.ndarray:
    return np.array(hdu.data, dtype=float)


def _parquet_blocks(content: bytes) -> Iterator[Block]:
    file = pq.ParquetFile(pa.BufferReader(content))
    if 8 * file.metadata.num_rows * file.metadata.num_columns > SIZE_LIMIT:
        raise InputError(f"unpacks to more than the limit of {SIZE_LIMIT // MEGABYTE} MB")
    table = from_arrow(file.read())
    if described := (file.schema_arrow.metadata or {}).get(b"table_meta_yaml"):
        from astropy.table.meta import get_header_from_yaml

        for column in get_header_from_yaml(described.decode().splitlines())["datatype"]:
            if column["name"] in table.colnames:
                table[column["name"]].unit = column.get("unit")
    yield Block.of(table)


def _votable_blocks(content: bytes) -> Iterator[Block]:
    from astropy.io.votable import parse

    for element in parse(io.BytesIO(content)).iter_tables():
        parameters = {parameter.name: parameter.value for parameter in element.params}
        load = partial(element.to_table, use_names_over_ids=True)
        yield Block("table", load, element.name or "", parameters)


def _decoded(content: bytes) -> str:
    text = from_bytes(content, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError("neither text nor a known table format")
    # This folds no-break spaces and full-width digits into plain ones. Files that were joined with
    # `cat` keep their byte-order marks.
    return unicodedata.normalize("NFKC", str(text)).replace("\ufeff", "")


def _text_tables(text: str, known_names: Collection[str]) -> Iterator[Table]:
    if text.startswith("# %ECSV"):
        for part in re.split(r"(?m)^(?=# %ECSV)", text)[1:]:
            with parsing("ECSV table"):
                table = Table.read(part.splitlines(), format="ascii.ecsv")
            yield table
    elif re.match(r"(\\.*\n)*\|.*\n\| *(double|real|float|int|long|char)", text):
        with parsing("IPAC table"):
            table = Table.read(text.splitlines(), format="ascii.ipac")
        yield table
    else:
        yield from map(from_arrow, parse_delimited(text, known_names))
