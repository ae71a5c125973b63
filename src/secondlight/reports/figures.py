"""Drawing with matplotlib, off screen. A file's extension picks its format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from secondlight import __version__
from secondlight.core.files import PathLike
from secondlight.core.job import Job
from secondlight.reports.plot import STYLES

BLUE, ORANGE = STYLES["single"][0], STYLES["pair"][0]
COLUMN_WIDTH, DPI, FONT_SIZE = 3.4, 200, 7  # inches, as in the AAS journals, A&A and MNRAS
METADATA_KEYS = {
    ".png": ("Software", "Description"),
    ".pdf": ("Creator", "Subject"),
    ".svg": ("Creator", "Description"),
}


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=120, layout="constrained")


def write_figure(figure: Figure, path: PathLike) -> None:
    """As an output of the running job."""
    job = Job.current()
    save_figure(figure, job.staged(path), job.provenance)


def save_figure(figure: Figure, path: Path, provenance: Mapping[str, Any]) -> None:
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, metadata=metadata_of(path, provenance))


def metadata_of(path: Path, provenance: Mapping[str, Any]) -> dict[str, str]:
    creator, description = METADATA_KEYS[path.suffix.lower()]
    return {creator: f"secondlight {__version__}", description: json.dumps(provenance)}
