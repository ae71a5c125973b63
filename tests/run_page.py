"""Runs a tutorial, a notebook, or with `api.py` every example in the docstrings, in this folder."""

import doctest
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
from astropy.table import Table

import secondlight
from secondlight.cli import app
from secondlight.sed.grids import WAVELENGTH, blackbody

ONLINE = ("fetch", "check_archives")  # test_archive.py runs these against its own servers
FUNCTIONS = [name for name in secondlight.__all__ if name.islower()]


def run_tutorial(text):
    blocks = re.findall(r"```(console|python)\n(.*?)```", text, re.DOTALL)
    assert len(blocks) > 3
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        for line in re.findall(r"^\$ secondlight (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert not app(shlex.split(line), standalone_mode=False), line


def run_notebook(text):
    names = {}
    for cell in json.loads(text)["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert "<table>" in names["solution"]._repr_html_()


def run_example(name):
    names = {name: getattr(secondlight, name) for name in secondlight.__all__}
    test = doctest.DocTestParser().get_doctest(
        names[name].__doc__, names | {"Table": Table, "np": np}, name, None, 0
    )
    failed, tried = doctest.DocTestRunner(verbose=False).run(test)
    assert tried and not failed, name


def run_examples(_):
    Path("models").mkdir()
    for teff in (10_000, 20_000):
        model = np.c_[1e4 * WAVELENGTH, blackbody(teff)]
        np.savetxt(f"models/{teff}.txt", model, header=f"teff = {teff} K\nlogg = 8")
    for name in dict.fromkeys(["demo", "simulate", "Spectrum", *FUNCTIONS]):
        if name not in ONLINE:
            run_example(name)


if __name__ == "__main__":
    page = Path(sys.argv[1])
    run = {".md": run_tutorial, ".ipynb": run_notebook, ".py": run_examples}[page.suffix]
    run(page.read_text(encoding="utf-8"))
