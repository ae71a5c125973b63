import re
import subprocess
import sys
from pathlib import Path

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


def test_the_manual_shows_exactly_the_public_names():
    shown = set(
        re.findall(r"`secondlight\.(\w+)", (DOCS / "commands.md").read_text(encoding="utf-8"))
    )
    assert shown == set(secondlight.__all__)
