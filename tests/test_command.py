import doctest
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

import secondlight

DOCS = Path(__file__).parent.parent / "docs"


def test_help_starts_without_the_scientific_libraries():
    check = "import sys, secondlight.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_exit_statuses_and_no_traceback(command, binary_file):
    Path("empty.txt").touch()
    Path("stars.csv").write_text("name,colour\na,1\n")
    cases = [
        (
            0,
            "Read 2, scored 1, refused 1",
            ["ultracool", "classify", binary_file, "empty.txt", "-o", "out.csv"],
        ),
        (1, "1 refused: empty file", ["ultracool", "classify", "empty.txt", "-o", "out.csv"]),
        (1, "no column source_id", ["whitedwarf", "labels", "stars.csv", "-o", "out.csv"]),
        (2, "no such file", ["ultracool", "classify", "absent.fits", "-o", "out.csv"]),
        (2, "ends in one of", ["ultracool", "classify", binary_file, "-o", "out.xlsx"]),
        (
            2,
            "unknown flux unit",
            ["ultracool", "classify", binary_file, "-o", "out.csv", "--flux-unit", "x"],
        ),
        (2, "also an input", ["whitedwarf", "select", "stars.csv", "-o", "stars.csv"]),
        (2, "--limited-by", ["ultracool", "population", "--sample", "stars.csv"]),
        (2, "--online", ["whitedwarf", "run", "stars.csv", "-o", "out"]),
    ]
    for status, message, words in cases:
        code, printed = command(*words)
        assert (code, message in printed) == (status, True), printed


def test_the_demo_ends_by_naming_its_report(command):
    status, printed = command("demo", "-o", "here")
    assert status == 0 and printed.strip().endswith(str(Path("here/report.html")))
    assert "SED fits (simulated)" in Path("here/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorial-*.md")), ids=lambda page: page.stem)
def test_the_tutorials_run(command, page):
    blocks = re.findall(
        r"```(console|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    )
    assert len(blocks) > 3
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        for line in re.findall(r"^\$ secondlight (.*)", text.replace("\\\n", ""), re.MULTILINE):
            status, printed = command(*shlex.split(line))
            assert status == 0, printed


def test_the_manual_shows_exactly_the_public_names():
    shown = set(
        re.findall(r"`secondlight\.(\w+)", (DOCS / "commands.md").read_text(encoding="utf-8"))
    )
    assert shown == set(secondlight.__all__)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_works_in_a_browser_and_keeps_names_as_text(tmp_path, binary_file, single_file):
    hostile = tmp_path / "<img src=x onerror=document.body.remove()>$x_$.fits.gz"
    hostile.write_bytes(binary_file.read_bytes())
    page = tmp_path / "report.html"
    secondlight.classify(
        [single_file, hostile], report=page, figures=tmp_path / "figures", figure_format="pdf"
    )
    assert len(list((tmp_path / "figures").glob("*.pdf"))) == 2
    # The page's own handlers are driven by a script added at its end.
    page.write_text(
        page.read_text(encoding="utf-8")
        + """<script>
        const first = () => document.querySelector("td").textContent, seen = [first()];
        const headings = [...document.querySelectorAll("th")];
        const score = headings.find((th) => th.textContent === "binary_score");
        score.click(); score.click(); seen.push(first());
        const filter = document.querySelector("input");
        filter.value = "p_binary > 0.9"; filter.oninput();
        seen.push(document.querySelectorAll("tbody tr").length);
        seen.push(document.querySelectorAll("svg path").length > 5);
        document.title = encodeURI(seen.join("|"));
        </script>""",
        encoding="utf-8",
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    words = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(words, capture_output=True, text=True, timeout=90).stdout
    assert (
        unquote(re.search("<title>(.*)</title>", shown)[1])
        == f"{hostile.name}|{single_file.name}|1|true"
    )


@pytest.mark.parametrize(
    "name",
    [
        "spectra.spectrum",
        "spectra.spectral_types",
        "ultracool.identity",
        "workflows.classify",
        "workflows.inspection",
    ],
)
def test_the_examples_in_docstrings_run(name):
    failed, tried = doctest.testmod(importlib.import_module(f"secondlight.{name}"))
    assert tried and not failed
