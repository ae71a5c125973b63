"""The public names. Each is also an attribute of `secondlight`."""

from secondlight.core.errors import InputError, UsageError
from secondlight.reports.solution import Solution
from secondlight.som.map import MapSettings
from secondlight.spectra.readers import read_spectrum
from secondlight.spectra.spectrum import Spectrum
from secondlight.ultracool.forest import ForestSettings
from secondlight.ultracool.population import Population
from secondlight.whitedwarf.frames import score_frame
from secondlight.workflows.classify import classify
from secondlight.workflows.combine import combine
from secondlight.workflows.convert import convert, import_grid
from secondlight.workflows.demo import demo
from secondlight.workflows.fetch import check_archives, fetch
from secondlight.workflows.fit import fit
from secondlight.workflows.inspection import inspect_ultracool, inspect_white_dwarf
from secondlight.workflows.labelled import read_labels
from secondlight.workflows.mapping import train_map, tune
from secondlight.workflows.photometry import photometry
from secondlight.workflows.population import binary_fraction, population
from secondlight.workflows.run import run
from secondlight.workflows.scan import scan
from secondlight.workflows.selection import crossmatch, select, selection_query
from secondlight.workflows.simulate import completeness, simulate
from secondlight.workflows.table import write_table
from secondlight.workflows.training import evaluate, train

__all__ = [
    "ForestSettings",
    "InputError",
    "MapSettings",
    "Population",
    "Solution",
    "Spectrum",
    "UsageError",
    "binary_fraction",
    "check_archives",
    "classify",
    "combine",
    "completeness",
    "convert",
    "crossmatch",
    "demo",
    "evaluate",
    "fetch",
    "fit",
    "import_grid",
    "inspect_ultracool",
    "inspect_white_dwarf",
    "photometry",
    "population",
    "read_labels",
    "read_spectrum",
    "run",
    "scan",
    "score_frame",
    "select",
    "selection_query",
    "simulate",
    "train",
    "train_map",
    "tune",
    "write_table",
]
