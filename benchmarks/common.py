"""What the benchmarks share: the folder of outside data, and printing results."""

import argparse
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from secondlight.core.files import cache_folder
from secondlight.core.metrics import Rate
from secondlight.workflows.convert import import_grid

# The tools know how to fetch the pinned wheels, which hold the full SpeX library.
sys.path.append(str(Path(__file__).parent.parent / "tools"))


def run_sections(description, *sections):
    """Each section is a function of the data folder and a scratch folder."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder of outside data; see benchmarks/README.md")
    parser.add_argument("sections", nargs="*", help=f"any of: {' '.join(by_name)}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sections or by_name:
            print(f"\n## {name}\n", flush=True)
            by_name[name](arguments.data, Path(scratch))


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def share(outcomes):
    return str(Rate.of(outcomes))


def write_archive_csv(stream, spectra, data, brackets="()", comma=", "):
    """An Arrow table of XP as the archive prints it, with real correlations and other columns."""
    real = pq.read_table(data / "xp/full_covariance.parquet").to_pylist()
    stream.write(",".join(real[0]) + "\n")
    for n, source in enumerate(spectra.to_pylist()):
        arrays = {
            name: comma.join(f"{x:.{8 if 'err' in name else 16}g}" for x in values).join(brackets)
            for name, values in source.items()
            if name != "source_id"
        }
        cells = (real[n % len(real)] | source | arrays).values()
        stream.write(",".join(f'"{c}"' if isinstance(c, str) else str(c) for c in cells) + "\n")


def outside_grids(data):
    """Other atmospheres than the bundled ones, as keywords of `simulate`."""
    grids = {
        "wd_grid": "koester-da",
        "helium_grid": "montreal-db",
        "companion_grid": "btsettl-cifist",
    }
    paths = {option: cache_folder() / "grids" / f"{name}.npz" for option, name in grids.items()}
    for option, path in paths.items():
        if not path.exists():
            import_grid(data / "sed" / f"{grids[option]}.tar.xz", path)
    return paths
