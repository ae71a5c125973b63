"""Columns that hold an array in each cell, as such or as archives, NumPy or pandas print it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secondlight.core.errors import InputError

CUT_SHORT = "was cut short with ... when it was printed; save the table as Parquet, or with lists"
# What `repr` puts around the numbers.
WRAPPING = r"(masked_)?array\(|np\.float\d+\(|, *(dtype|shape)=.*|[()\[\]]"


@dataclass(frozen=True)
class Cells:
    """All the numbers of a column end to end, each row's count, and the rows that end in `...`."""

    values: np.ndarray
    lengths: np.ndarray
    is_cut_short: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray | pa.Array, dtype: type = np.float64) -> "Cells":
        kind, whole = pa.from_numpy_dtype(dtype), np.zeros(len(column), bool)
        if pa.types.is_nested(column.type):
            return cls._of_lists(column, pc.list_flatten(column).cast(kind), whole)
        if not (pa.types.is_null(column.type) or "string" in str(column.type)):
            raise InputError("holds one number in each cell, and not an array")
        text = _trimmed(column.cast(pa.string()))
        start = next((cell.as_py()[:60] for cell in text if cell.is_valid), ",")
        if "," in start:
            lists = pc.split_pattern(text, ", " if ", " in start else ",")
        else:
            lists = pc.ascii_split_whitespace(text)
        try:
            return cls._of_lists(lists, pc.list_flatten(lists).cast(kind), whole)
        except pa.ArrowInvalid:
            return cls._of_untidy(text, kind)

    @classmethod
    def _of_untidy(cls, text: pa.Array, kind: pa.DataType) -> "Cells":
        """The slow way, in which a bad number becomes NaN and does not lose the other rows."""
        bare = _trimmed(pc.replace_substring_regex(text, WRAPPING, ""))
        lists = pc.split_pattern_regex(bare, r"\s*,\s*|\s+")
        words = pc.list_flatten(lists)
        valid = pc.match_substring_regex(words, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        cut = pc.match_substring(text, "...").fill_null(False)
        return cls._of_lists(lists, pc.if_else(valid, words, None).cast(kind), np.asarray(cut))

    @classmethod
    def _of_lists(cls, lists: pa.Array, numbers: pa.Array, cut: np.ndarray) -> "Cells":
        return cls(np.asarray(numbers), np.asarray(pc.list_value_length(lists).fill_null(0)), cut)

    def matrix(self, size: int) -> np.ndarray:
        """NaN in the rows that have another length."""
        complete = self.lengths == size
        kept = self.values if complete.all() else self.values[np.repeat(complete, self.lengths)]
        matrix = np.full((len(complete), size), np.nan, self.values.dtype)
        matrix[complete] = kept.reshape(-1, size)
        return matrix

    def rows(self) -> list[np.ndarray]:
        return np.split(self.values, np.cumsum(self.lengths)[:-1])


def _trimmed(text: pa.Array) -> pa.Array:
    text = pc.ascii_trim(text, "()[] \r\n")
    is_empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(is_empty, None, text) if pc.any(is_empty).as_py() else text
