"""A public function's arguments, brought to one form and checked against its annotations."""

import math
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from astropy.table import Table

from secondlight.core.arrow import from_pandas
from secondlight.core.errors import UsageError

# Options that mean the same in every function that has them.
RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, math.inf),
    "jobs": (1, math.inf),
    "parts": (1, 1000),
    "min_snr": (0, math.inf),
}
RANGES |= {"precision": (0, 1), "false_positive_rate": (0.005, 0.5), "age": (0.001, 14)}
SCALARS: dict[type, tuple[Any, str]] = {
    bool: ((bool, np.bool_), "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
}


def normalised(value: Any) -> Any:
    """Frames become tables, and generators and other collections become lists."""
    pandas = sys.modules.get("pandas")  # whoever holds a frame has imported it
    if pandas and isinstance(value, pandas.DataFrame):
        return from_pandas(value)
    if isinstance(value, Mapping):
        return {key: normalised(inner) for key, inner in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.names:
        return Table(value)
    if isinstance(value, str | bytes | Table) or getattr(value, "ndim", 1) == 0:
        return value
    if isinstance(value, Iterator | Collection):
        return [normalised(inner) for inner in value]
    return value


def listed(value: Any) -> list[Any]:
    """One input or several, as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def paths_in(value: Any) -> list[str | os.PathLike[str]]:
    several = list(value.values()) if isinstance(value, Mapping) else listed(value)
    return [one for one in several if isinstance(one, str | os.PathLike)]


def check(name: str, value: Any, annotation: Any) -> None:
    """Refuse a value that is none of the words, or not the kind of number, that is annotated."""
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    if value is None and type(None) in kinds:
        return
    kinds = [kind for kind in kinds if kind is not type(None)]
    if len(kinds) > 1:
        return  # an input, which its reader checks
    if get_origin(kinds[0]) is Literal and value not in (choices := get_args(kinds[0])):
        raise UsageError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    if kinds[0] in SCALARS:
        accepted, wanted = SCALARS[kinds[0]]
        if not isinstance(value, accepted) or value != value:  # NaN
            raise UsageError(f"{name} must be {wanted}, not {value!r}")
    if name in RANGES and not RANGES[name][0] <= value <= RANGES[name][1]:
        low, high = RANGES[name]
        raise UsageError(
            f"{name} must be {low} " + (f"to {high}" if high < math.inf else "or more")
        )


def check_fields(settings: Any) -> None:
    """The same checks on a dataclass of settings."""
    for name, annotation in get_type_hints(type(settings)).items():
        check(name, getattr(settings, name), annotation)
