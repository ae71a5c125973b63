"""All the code that the manual, the notebooks and the docstrings show."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import secondlight
from secondlight import Solution, Spectrum

ROOT = Path(__file__).parent.parent.absolute()
FOR_A_PAPER = ["fit.pdf", "posterior.pdf", "candidates.tex", "all.mrt", "report.html"]


@pytest.mark.parametrize(
    ("page", "written"),
    [
        (ROOT / "examples/ultracool.ipynb", FOR_A_PAPER),
        (ROOT / "docs/tutorial-ultracool.md", ["secondlight-demo/report.html", "results.csv"]),
        (ROOT / "docs/tutorial-whitedwarf.md", ["search/golden.csv", "search.html"]),
        (ROOT / "examples/whitedwarf.ipynb", FOR_A_PAPER),
        (ROOT / "src/secondlight/api.py", ["fit.pdf", "table.tex", "search/fits.csv"]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_page_runs(pages, page, written):
    process, folder = pages[page].result()
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    assert all((folder / name).stat().st_size for name in written)


def test_every_public_parameter_has_an_entry():
    public = [getattr(secondlight, name) for name in secondlight.__all__ if "Error" not in name]
    for one in [*public, Spectrum.from_arrays, Solution.plot, Solution.plot_posterior]:
        listed = re.search(r"(Args|Attributes):\n(.*?)(\n\n|$)", inspect.getdoc(one), re.DOTALL)
        entries = re.findall(r"^ {4}(\w+): \S", listed[2], re.MULTILINE)
        assert entries == [name for name in inspect.signature(one).parameters if name != "self"]


@pytest.mark.parametrize("name", ["spectra.spectral_types", "ultracool.identity"])
def test_the_examples_of_inner_modules_run(name):
    failed, tried = doctest.testmod(importlib.import_module(f"secondlight.{name}"))
    assert tried and not failed
