"""Nothing is lost: outputs, inputs, a user's own files, failed runs and rival runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from archive_files import archive_csv, archive_table
from astropy.table import Table
from matplotlib.figure import Figure

import secondlight
from secondlight import UsageError, classify
from secondlight.core import store
from secondlight.core.destination import MANIFEST, TABLE
from secondlight.core.job import Job
from secondlight.core.ownership import Marks
from secondlight.sed.grids import WAVELENGTH, blackbody
from secondlight.workflows import run as running


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, mock, truth, xp, binary_file):
    folder = tmp_path_factory.mktemp("inputs")
    rows = np.r_[np.flatnonzero(truth["companion_fraction"] > 0.3)[:2], 0:10]
    Table.read(mock / "catalogue.csv")[rows].write(folder / "stars.csv")
    Table.read(mock / "photometry.csv")[rows].write(folder / "points.csv")
    (folder / "xp.csv").write_text(archive_csv(archive_table(xp[np.unique(rows)])))
    Table.read(mock / "labels.csv")[:350].write(folder / "known.csv")
    (folder / "models").mkdir()
    for teff in (9000, 12_000):
        np.savetxt(
            folder / "models" / f"m_t{teff}_g8.txt", np.c_[1e4 * WAVELENGTH, blackbody(teff)][:1500]
        )
    classify(binary_file.parent, folder / "sample.csv", method="b14")
    secondlight.evaluate(folder / "evaluation", method="b14", blends=200)
    return folder


# Each command that writes, and every name that it can write under.
WRITERS = {
    "demo -o .": "report.html ultracool.csv spectra/L5_standard.fits.gz simulated/labels.csv "
    "map/map.png whitedwarf/golden.csv",
    "ultracool classify {spectrum} -o a.csv --report a.html --figures .": "a.csv a.html "
    "0001_2MASS_J0518-2828.fits.gz.png",
    "ultracool inspect {spectrum} --figure a.png --samples a.csv": "a.csv a.png",
    "whitedwarf inspect {inputs}/xp.csv --name 9000000000000000001 --figure a.png": "a.png",
    "table {inputs}/sample.csv -o a.tex": "a.tex",
    "ultracool train -o a.npz --method templates": "a.npz",
    "ultracool evaluate -o . --method b14 --blends 200": "summary.csv maps.csv trials.parquet "
    "roc.png maps.png",
    "ultracool population -o . --size 500": "shares.csv types.csv types.png",
    "ultracool population -o . --size 500 --sample {inputs}/sample.csv --limited-by volume "
    "--evaluation {inputs}/evaluation": "fraction.csv",
    "whitedwarf select {inputs}/stars.csv -o a.csv": "a.csv",
    "whitedwarf labels {inputs}/known.csv -o a.csv": "a.csv",
    "whitedwarf convert {inputs}/xp.csv -o a.parquet": "a.parquet",
    "whitedwarf simulate -o . --sources 20": "xp.parquet truth.csv catalogue.csv photometry.csv "
    "labels.csv",
    "whitedwarf crossmatch {inputs}/stars.csv {inputs}/known.csv -o a.csv": "a.csv",
    "whitedwarf scan {inputs}/xp.csv -o a.fits --report a.html": "a.fits a.html",
    "whitedwarf map {mock}/xp.parquet --labels {mock}/labels.csv --catalogue {mock}/catalogue.csv "
    "--seeds 1 -o .": "sources.csv neurons.csv nearby.csv map.npz metrics.json map.png colours.png",
    "whitedwarf combine {mock}/xp.parquet --labels {inputs}/known.csv --ids {inputs}/known.csv "
    "-o a.csv": "a.csv",
    "whitedwarf tune {mock}/xp.parquet --labels {mock}/labels.csv -o a.csv": "a.csv",
    "whitedwarf completeness -o a.csv --figure a.png --trials 1 --g-mag 16 --wd-teff 9000 "
    "--wd-teff 12000": "a.csv a.png",
    "whitedwarf photometry {inputs}/stars.csv -o a.csv": "a.csv",
    "whitedwarf fit {inputs}/points.csv -o a.csv": "a.csv",
    "whitedwarf import-grid {inputs}/models -o a.npz": "a.npz",
    "whitedwarf run {inputs}/stars.csv --xp {inputs}/xp.csv --photometry {inputs}/points.csv "
    "-o .": "selected.csv sources.csv candidates.csv photometry.csv fits.csv golden.csv "
    "quartiles.csv distributions.png",
    "whitedwarf fetch {inputs}/stars.csv -o . --gaia-url http://127.0.0.1:9 "
    "--vizier-url http://127.0.0.1:9": "catalogue.csv empty.csv",
}


@pytest.fixture
def words(inputs, mock, binary_file, monkeypatch):
    monkeypatch.setattr("secondlight.workflows.demo.DEMO_SOURCES", 300)
    monkeypatch.setattr(
        "secondlight.som.tuning.search.__defaults__", ([secondlight.MapSettings()], 1)
    )
    return lambda line: line.format(inputs=inputs, mock=mock, spectrum=binary_file).split()


def test_every_command_that_writes_is_tried():
    from typer.main import get_command

    from secondlight.cli import app

    top = get_command(app).commands
    names = {f"{g} {name}" for g in ("ultracool", "whitedwarf") for name in top[g].commands}
    assert names | {"demo -o", "table {inputs}/sample.csv"} == {
        " ".join(line.split()[:2]) for line in WRITERS
    }


@pytest.mark.parametrize("line", WRITERS, ids=lambda line: " ".join(line.split()[:2]))
def test_a_users_files_named_like_our_outputs_survive(command, words, line):
    for name in map(Path, WRITERS[line].split()):
        name.parent.mkdir(exist_ok=True)
        if name.suffix == ".png":
            Figure().savefig(name)
        else:
            name.write_text("source_id,label\n1,binary\n")
        before = contents(".")
        status, printed = command(*words(line))
        assert (status, str(name) in printed, "--overwrite" in printed) == (2, True, True), printed
        assert before.items() <= contents(".").items()
        name.unlink()


@pytest.mark.parametrize(
    "line", [line for line in WRITERS if "fetch" not in line], ids=lambda x: " ".join(x.split()[:2])
)
def test_a_rerun_just_works_and_overwrite_replaces_the_rest(command, words, line):
    first = Path(WRITERS[line].split()[0])
    first.write_text("mine")
    Path("notes.txt").write_text("mine")
    assert command(*words(line), "--overwrite")[0] == 0
    assert first.read_bytes() != b"mine"
    written = contents(".").keys()
    status, printed = command(*words(line))
    assert status == 0, printed
    assert contents(".").keys() == written and Path("notes.txt").read_text() == "mine"
    assert not list(Path().rglob("*.work"))


@pytest.fixture
def night(tmp_path, single_file):
    spectrum = secondlight.read_spectrum(single_file)
    (tmp_path / "night").mkdir()
    for name in ("a.csv", "b.csv"):
        Table({"wave": spectrum.wavelength, "flux": spectrum.flux}).write(tmp_path / "night" / name)
    return tmp_path / "night"


@pytest.mark.parametrize("alias", ["night/b.csv", "night/../night/b.csv", "soft.csv", "hard.csv"])
def test_an_input_is_never_replaced_however_it_is_named(night, alias):
    (night.parent / "soft.csv").symlink_to(night / "b.csv")
    os.link(night / "b.csv", night.parent / "hard.csv")
    before = contents(night.parent)
    for given in (night, night / "b.csv"):
        with pytest.raises(UsageError, match="also an input"):
            classify(given, night.parent / alias, overwrite=True)
    with pytest.raises(UsageError, match="also an input"):
        classify(night, report=night.parent / alias, overwrite=True)
    assert contents(night.parent) == before


def test_one_commands_product_is_anothers_input(inputs, tmp_path):
    secondlight.photometry(inputs / "stars.csv", tmp_path / "points.csv")
    with pytest.raises(UsageError, match="also an input"):
        secondlight.fit(tmp_path, tmp_path / "points.csv")
    for _ in range(2):
        assert len(secondlight.fit(tmp_path, tmp_path / "fits.csv")) == 12


@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "vot", "parquet"])
def test_results_are_ours_until_they_are_given_a_column(night, extension):
    path = night / f"out.{extension}"
    path.touch()
    for method in ("mixture", "b14"):
        assert len(classify(night, path, method=method)) == 2
    other = classify(night, night / "other.csv")
    assert len(other) == 2 and path.name in other.meta["notes"][0]

    if extension == "csv":
        path.write_text(path.read_text().replace("\n", ',"notes"\n'))
    else:
        table = Table.read(path)
        provenance = str(table.meta)
        assert all(word in provenance for word in ("ultracool", "figure_format", "a.csv"))
        table["notes"] = "mine"
        table.write(path, format="votable" if extension == "vot" else None, overwrite=True)
    before = path.read_bytes()
    with pytest.raises(UsageError, match="--overwrite"):
        classify(night, path)
    assert path.read_bytes() == before
    assert len(classify(night, path, overwrite=True)) == 2


def test_a_folder_without_a_manifest_is_known_by_its_headers(inputs, tmp_path):
    """As the first release left it, with figures that have no provenance."""
    options = {"xp": inputs / "xp.csv", "photometry": inputs / "points.csv"}
    secondlight.run(inputs / "stars.csv", tmp_path, **options)
    (tmp_path / MANIFEST).unlink()
    following = len(list(tmp_path.glob("seds/*"))) + 1
    for figure in [*tmp_path.rglob("*.png"), tmp_path / "seds" / f"{following:04}_old.png"]:
        Figure((8, 5), dpi=120).savefig(figure)
    Figure((8, 5)).savefig(mine := tmp_path / "seds" / "2024_talk.pdf")
    secondlight.run(inputs / "stars.csv", tmp_path, **options)
    assert all(Marks.of(figure).is_ours for figure in tmp_path.rglob("*.png")) and mine.exists()


def test_one_result_in_a_folder_does_not_make_the_rest_ours(inputs, truth, mock, tmp_path):
    secondlight.scan(inputs / "xp.csv", tmp_path / "sources.csv")
    secondlight.fit(inputs / "points.csv", tmp_path / "fits.csv")
    Figure((6, 5)).savefig(tmp_path / "colours.pdf")
    with pytest.raises(UsageError, match=r"colours\.pdf"):
        secondlight.train_map(
            mock / "xp.parquet", mock / "labels.csv", tmp_path, figure_format="pdf"
        )
    singles = Table.read(mock / "catalogue.csv")[:10][truth["label"][:10] == "single"]
    secondlight.run(singles, tmp_path, xp=inputs / "xp.csv")
    assert (tmp_path / "fits.csv").exists()


def test_a_table_of_the_users_columns_is_known_by_more_than_its_header(inputs, tmp_path):
    stars, path = pd.read_csv(inputs / "stars.csv"), tmp_path / "a.csv"
    stars.to_csv(path, index=False, quoting=2)  # as R writes it, and as we do
    with pytest.raises(UsageError, match="--overwrite"):
        secondlight.select(stars[:3], path)
    secondlight.select(stars[:3], path, overwrite=True)
    assert len(secondlight.select(stars[5:].assign(ruwe=1.0), path)) > 3


def test_a_rerun_removes_its_outdated_files_and_no_others(inputs, truth, mock, tmp_path):
    options = {"xp": inputs / "xp.csv", "photometry": inputs / "points.csv"}
    secondlight.run(inputs / "stars.csv", tmp_path, **options)
    Figure(dpi=120).savefig(mine := tmp_path / "seds" / "2024_mine.png")
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    assert manifest["provenance"]["settings"]["core"] == "carbon-oxygen"
    singles = Table.read(mock / "catalogue.csv")[:10][truth["label"][:10] == "single"]
    secondlight.run(singles, tmp_path, **options)
    left = {path.name for path in contents(tmp_path)}
    tables = {"selected.csv", "sources.csv", "candidates.csv"}
    assert left == {MANIFEST, mine.name, "colour_magnitude.png", *tables}


def test_a_run_that_fails_or_is_killed_leaves_the_earlier_results(inputs, tmp_path, monkeypatch):
    arguments = {"xp": inputs / "xp.csv", "photometry": inputs / "points.csv"}
    secondlight.run(inputs / "stars.csv", tmp_path, **arguments)
    before, fewer = contents(tmp_path), Table.read(inputs / "stars.csv")[1:]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(running, "write_report", lambda *_: 1 / 0)
        secondlight.run(fewer, tmp_path, report=tmp_path / "new" / "report.html", **arguments)
    assert contents(tmp_path) == before and not (tmp_path / "new").exists()

    kill = "import os, sys, secondlight as s, secondlight.workflows.search as r;"
    kill += "r.fit_section = lambda *a, **k: os._exit(9); s.run(*sys.argv[1:3], xp=sys.argv[3])"
    words = [sys.executable, "-c", kill, inputs / "stars.csv", tmp_path, inputs / "xp.csv"]
    assert subprocess.run(words).returncode == 9
    assert before.items() <= contents(tmp_path).items()
    secondlight.run(inputs / "stars.csv", tmp_path, **arguments)
    assert contents(tmp_path).keys() == before.keys()


def test_two_runs_cannot_write_one_output(night, tmp_path):
    with Job("first", {}).running([(tmp_path / "out.csv", TABLE)]) as first:
        with pytest.raises(UsageError, match="another run is writing"):
            classify(night, tmp_path / "out.csv")
        first.write_table(Table({"first": [1]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == '"first"\n1\n'
    with pytest.raises(UsageError, match="two outputs"):
        classify(night, tmp_path / "new.csv", report=tmp_path / "new.csv")


def test_linked_folders_are_followed_and_skipped_files_are_named(night, tmp_path, command):
    (tmp_path / "all").mkdir()
    (tmp_path / "all" / "linked").symlink_to(night)
    (tmp_path / "all" / "loop").symlink_to(tmp_path / "all")
    (tmp_path / "all" / "c.spec").write_text("1 2 3")
    status, printed = command("ultracool", "classify", "all", "-o", "out.csv")
    assert status == 0 and "Read 2," in printed and "c.spec" in printed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: secondlight.evaluate(split="by_star"), "choose from by-star, after-augmenting"),
        (lambda: secondlight.population(later_than_t9="T9"), "choose from as-t9, drop"),
        (lambda: secondlight.fit(Table(), core="He"), "unknown core 'He'"),
        (lambda: secondlight.classify([], figure_format="jpg"), "unknown figure_format"),
        (lambda: secondlight.scan([], jobs=0), "jobs must be 1 or more"),
        (lambda: secondlight.select(Table(), colour_cut="no"), "must be True or False"),
        (lambda: secondlight.combine([], [], precision=88), "precision must be 0 to 1"),
        (lambda: secondlight.ForestSettings(pair_range="B10"), "choose from general"),
        (lambda: secondlight.MapSettings(size=8.5), "whole number"),
    ],
)
def test_options_are_checked_on_entry(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_frames_and_generators_serve_as_tables_and_lists(inputs, night):
    xp, stars, points = (pd.read_csv(inputs / f"{name}.csv") for name in ("xp", "stars", "points"))
    expected = secondlight.scan(inputs / "xp.csv", catalogue=inputs / "stars.csv")
    result = secondlight.scan(
        (part for _, part in xp.groupby(xp.index // 5)),
        catalogue=stars.set_index("source_id"),
        ids=xp["source_id"],
    )
    assert result["source_id"].tolist() == expected["source_id"].tolist()
    np.testing.assert_allclose(result["binary_score"], expected["binary_score"], atol=0.02)
    np.testing.assert_allclose(
        secondlight.fit(points)["wd_teff"], secondlight.fit(inputs / "points.csv")["wd_teff"], 1e-5
    )
    assert len(secondlight.crossmatch(stars, stars[:2])) == 12
    assert classify(map(pd.read_csv, night.glob("*.csv")))["status"].tolist() == ["ok", "ok"]
    assert len(classify(night.glob("*.csv"))) == 2


@pytest.mark.parametrize("damage", ["cut", "stale"])
def test_a_stale_or_damaged_cache_is_rebuilt(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("SECONDLIGHT_CACHE", str(tmp_path))
    store.cached("a", [], lambda: {"x": np.ones(1)})
    assert store.cached("a", [], lambda: {"x": np.zeros(1)})["x"] == 1
    if damage == "cut":
        (path,) = tmp_path.iterdir()
        path.write_bytes(path.read_bytes()[:100])
    else:
        monkeypatch.setattr(store, "code_digest", lambda: "other code")
    assert store.cached("a", [], lambda: {"x": np.zeros(1)})["x"] == 0


def test_compiled_loops_survive_a_damaged_cache_and_a_read_only_install(tmp_path):
    (tmp_path / "loop.py").write_text(
        "from secondlight.core.compiled import compiled\n"
        "@compiled()\ndef double(x):\n    return 2 * x\nprint(double(21))\n"
    )
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "file"))

    def answer():
        words = [sys.executable, tmp_path / "loop.py"]
        return subprocess.check_output(words, env=os.environ | nowhere, text=True).strip()

    assert answer() == "42"
    for index in (indexes := list(tmp_path.rglob("*.nbi"))):
        index.write_bytes(index.read_bytes()[:20])
    assert indexes and answer() == "42"
    shutil.rmtree(tmp_path / "__pycache__")
    (tmp_path / "__pycache__").touch()  # not even root can make a folder here now
    assert answer() == "42"


def test_a_compiled_loop_follows_a_change_to_its_helper(tmp_path):
    (tmp_path / "loop.py").write_text(
        "from helper import factor\nfrom secondlight.core.compiled import compiled\n"
        "@compiled()\ndef scaled(x):\n    return factor() * x\nprint(scaled(1))\n"
    )
    for factor in ("2", "30"):
        (tmp_path / "helper.py").write_text(
            f"from numba import njit\n@njit\ndef factor():\n    return {factor}\n"
        )
        printed = subprocess.check_output([sys.executable, tmp_path / "loop.py"], text=True)
        assert printed.strip() == factor


def test_methods_that_train_on_first_use_need_no_cache(tmp_path, monkeypatch, single_file):
    from secondlight.ultracool.methods import default_model

    (tmp_path / "file").touch()
    monkeypatch.setenv("SECONDLIGHT_CACHE", str(tmp_path / "file"))
    default_model.cache_clear()
    assert classify(single_file, method="templates")["status"][0] == "ok"
