"""The vetting page, in a real browser."""

import csv
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from astropy.table import Table

import secondlight
from secondlight.core.arrow import from_arrow
from secondlight.gaia.columns import xp_to_arrow
from secondlight.reports import citations
from secondlight.ultracool.registry import METHODS

needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") or os.environ.get("CI")), reason="needs Chromium"
)


def vetted(page, filters=()):
    """What `vetting.js` sees in a 1280 × 720 window."""
    script = (
        f"const FILTERS = {json.dumps(filters)};"
        + Path(__file__).with_name("vetting.js").read_text()
    )
    page.write_text(f"{page.read_text('utf-8')}<script>{script}</script>", "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=1280,720"
    flags += " --virtual-time-budget=5000 --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    words = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={page.parent / 'profile'}",
        page.as_uri(),
    ]
    shown = subprocess.run(words, capture_output=True, text=True, timeout=90).stdout
    return json.loads(unquote(re.search("<title>(.*)</title>", shown)[1]))


@needs_browser
def test_a_list_of_white_dwarfs_is_marked_filtered_sorted_and_exported(xp, mock, tmp_path):
    # Ids that are one apart, which floats confuse; and a short one, which text would sort last.
    bands = Table.read(mock / "photometry.csv")[:12]
    bands["source_id"][-1] = 95
    spectra = from_arrow(xp_to_arrow(replace(xp[:12], source_id=np.asarray(bands["source_id"]))))
    table = secondlight.scan(spectra, photometry=bands, report=tmp_path / "page.html")
    ids, snr = np.array(table["source_id"]), np.array(table["snr"])
    expected = {
        f"snr>={snr[0]!s}": snr >= snr[0],
        f"snr > {snr[0]!s}": snr > snr[0],
        f"snr<={snr[0]!s} status=ok": (snr <= snr[0]) & (table["status"] == "ok"),
        f"source_id!={ids[3]}": ids != ids[3],
        f"source_id<{ids[3]}": ids < ids[3],
        "is_candidate=no": ~table["is_candidate"],
        'status!="ok"': table["status"] != "ok",
    }
    seen = vetted(tmp_path / "page.html", list(expected))
    for words, chosen in expected.items():
        assert sorted(map(int, seen["filtered"][words])) == sorted(ids[chosen]), words
    assert list(map(int, seen["sorted"])) == sorted(ids, reverse=True)
    assert seen["marks"][:4] == ["keep", "", "reject", ""]
    assert seen["panels"] == 2 and seen["inView"] and all(size > 5000 for size in seen["figures"])
    assert not seen["leftOver"] and "no column mistyped" in seen["complaint"]

    kept, rejected = csv.DictReader(seen["marked"].splitlines())
    assert (rejected["mark"], rejected["note"]) == ("reject", '\'=blend, "close"')
    assert list(kept)[2:] == table.colnames and kept["source_id"] == seen["names"][0]
    assert np.float32(kept["snr"]) == snr[ids == int(kept["source_id"])]
    assert list(csv.DictReader(seen["shown"].splitlines())) == [kept]
    assert "2503.04672" in seen["bibtex"] and "Skrutskie2006" in seen["bibtex"]


@needs_browser
def test_objects_of_one_name_have_their_own_figures_and_marks_and_names_stay_text(mock, tmp_path):
    hostile, rows = (
        "</script><img src=x onerror=document.body.remove()>",
        Table.read(mock / "photometry.csv"),
    )
    tables = [rows[n : n + 1] for n in range(3)]
    for table in tables:
        table.replace_column("source_id", [hostile])
        table.rename_column("source_id", "name")
    secondlight.fit(tables, report=tmp_path / "page.html")
    seen = vetted(tmp_path / "page.html")
    assert seen["names"] == [hostile] * 3 and len(set(seen["figures"])) == 3
    assert seen["marks"] == ["keep", "", "reject"]


@pytest.mark.parametrize(
    ("method", "cited", "not_cited"),
    [("mixture", "Dupuy2012", "Burgasser2010"), ("indices", "BardalezGagliuffi2014", "Dupuy2012")],
)
def test_the_page_says_how_it_was_made(method, cited, not_cited, binary_file, tmp_path):
    secondlight.classify(binary_file, method=method, report=tmp_path / "page.html")
    about = (tmp_path / "page.html").read_text("utf-8").partition('id="about"')[2]
    assert all(w in about for w in ("ultracool classify", binary_file.name, "2512.12098", cited))
    assert not_cited not in about


def test_every_citation_has_a_whole_entry():
    text = Path(citations.__file__).read_text("utf-8")
    keys = [
        *re.findall(r'"([A-Z]\w+\d{4})"', text),
        *(k for m in METHODS.values() for k in m.cites),
    ]
    for reference in citations.references(keys):
        assert reference.bibtex.count("{") == reference.bibtex.count("}")
        assert re.fullmatch(r"[\w &.-]+ \(\d{4}\)", reference.short)
