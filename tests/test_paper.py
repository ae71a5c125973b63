"""One object's figures, and tables for a journal."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import secondlight
from secondlight import Spectrum, UsageError
from secondlight.core.journal.tex import _tex_number
from secondlight.reports.decomposition import draw_decomposition
from secondlight.reports.folder import save_figures


@pytest.fixture
def results():
    return Table(
        {
            "name": [r"a_b & \input{x} 5%", "J0518−2828"],
            "source_id": [2**62 + 1, 2**62 + 3],
            "is_candidate": [True, False],
            "wd_teff": [12_345.6, np.nan],
            "wd_teff_low": [12_100.0, np.nan],
            "wd_teff_high": [12_700.0, np.nan],
            "dust_teff": [np.nan, np.nan],
        }
    )


def test_tex_has_units_rounded_intervals_and_names_as_text(results, tmp_path):
    secondlight.write_table(results, tmp_path / "a.tex", columns=results.colnames)
    text = (tmp_path / "a.tex").read_text("utf-8")
    assert r"a\_b \& \textbackslash{}input\{x\} 5\% & 4611686018427387905 & yes" in text
    assert "$12350^{+350}_{-250}$" in text and r"no & \nodata" in text
    assert r"\mathrm{K}" in text and "temperature" in text and r"\colhead{dust" not in text


@given(st.floats(1e-4, 1e5), st.floats(1e-3, 0.9), st.floats(1e-3, 2))
def test_rounding_moves_a_value_by_far_less_than_its_error(value, below, above):
    cell = _tex_number(value, value * (1 - below), value * (1 + above), decimals=None)
    shown = np.array(re.fullmatch(r"\$(.*)\^\{\+(.*)\}_\{-(.*)\}\$", cell).groups(), float)
    exact = value * np.array([1, above, below])
    assert np.abs(shown - exact).max() <= 0.06 * exact[1:].min()


def test_astropy_reads_the_machine_readable_table_back(results, tmp_path):
    secondlight.write_table(results, tmp_path / "a.mrt")
    back = Table.read(tmp_path / "a.mrt", format="ascii.mrt")
    assert back["source_id"].tolist() == results["source_id"].tolist()
    assert back["wd_teff"].tolist() == [12_346, None] and back["wd_teff_low"].unit == "K"
    assert back["name"][1] == "J0518-2828" and back["is_candidate"].tolist() == [1, 0]
    assert all(column.description for column in back.itercols())


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(
            st.floats(width=32), st.integers(-(2**62), 2**62), st.text("ab 1-?|é", max_size=9)
        ),
        min_size=1,
        max_size=5,
    ),
    st.text("ab 12", min_size=1, max_size=200),
)
def test_any_machine_readable_table_reads_back(tmp_path_factory, rows, about):
    path, table = (
        tmp_path_factory.mktemp("mrt") / "a.mrt",
        Table(rows=rows, names=["x", "n n", "s"]),
    )
    table["n n"].description = f"a {about}"
    table["s"] = "z" + np.asarray(table["s"])
    secondlight.write_table(table, path)
    back = Table.read(path, format="ascii.mrt")
    assert back["n_n"].tolist() == table["n n"].tolist()
    assert [cell.replace(r"\xe9", "é").split() for cell in back["s"]] == [
        s.split() for s in table["s"]
    ]
    if (known := np.isfinite(table["x"])).any():
        assert np.array_equal(np.ma.getmaskarray(back["x"]), ~known)
        assert np.abs(back["x"] - table["x"]).max() <= 0.051 * np.abs(table["x"][known]).max()


def test_measurements_keep_the_digits_that_they_need(tmp_path):
    (tmp_path / "stars.csv").write_text(
        "name,ra,ra_error,parallax,parallax_error,mag,period,p_binary,age,age_low,age_high\n"
        "a,77.8744123,0.05,4.44491,0.196,18.638,0.2866543,0.975123,2.5,2.1,3.3\n"
        + "".join(f"b,1,0.05,4,0.2,17,1,0.5,{x},{x / 2},{2 * x}\n" for x in [0.00047, *[2] * 20])
    )
    names = ["name", "ra", "parallax", "parallax_error", "mag", "period", "p_binary", "age"]
    for kind in ("mrt", "tex"):
        secondlight.write_table(tmp_path / "stars.csv", tmp_path / f"a.{kind}", columns=names)
    back = Table.read(tmp_path / "a.mrt", format="ascii.mrt")
    assert list(back[0])[:7] == ["a", 77.874412, 4.44, 0.2, 18.638, 0.286654, 0.975]
    assert back["age"][1] == 0.0005 and (back["ra"].unit, back["parallax"].unit) == ("deg", "mas")
    cells = r"$77.874412$ & $4.44\pm0.20$ & $18.638$ & $0.286654$ & $0.975$"
    assert cells in (tmp_path / "a.tex").read_text("utf-8")


def test_a_long_name_costs_no_verdict_and_no_columns(binary_file, tmp_path):
    solution = secondlight.inspect_ultracool(binary_file)
    title = draw_decomposition(replace(solution.decomposition, title="x" * 130 + ": L5 + T5")).texts
    assert title[0].get_text().endswith("x:\nL5 + T5")
    secondlight.write_table(
        Table({"name": ["x" * 130], "ra": [1.5], "dec": [2.5]}), tmp_path / "a.tex"
    )
    assert "$1.5$ & $2.5$" in (tmp_path / "a.tex").read_text("utf-8")


def test_columns_that_do_not_fit_a_page_go_on_in_further_tables(tmp_path):
    wide = Table({"name": ["a star"]} | {f"column{n}": [100.5 + n] for n in range(25)})
    secondlight.write_table(wide, tmp_path / "a.tex")
    tables = (tmp_path / "a.tex").read_text("utf-8").split(r"\begin{deluxetable*}")[1:]
    assert len(tables) == 3 and all("a star &" in table for table in tables)
    assert re.findall(r"column\d+", "".join(tables)) == wide.colnames[1:]


@pytest.mark.parametrize("name", ["a.tex", "a.mrt"])
def test_a_table_is_replaced_until_its_caption_is_edited(command, binary_file, single_file, name):
    secondlight.classify([binary_file, single_file], "all.csv")
    secondlight.classify(single_file, name)
    status, printed = command("table", "all.csv", "-o", name, "--candidates")
    assert status == 0 and "1 rows" in printed and "mag" in Path(name).read_text("utf-8")
    Path(name).write_text(Path(name).read_text("utf-8").replace("Results from", "My"), "utf-8")
    with pytest.raises(UsageError, match="changed since"):
        secondlight.write_table("all.csv", name)


@pytest.mark.parametrize("quote", ['"', ""])
def test_semicolons_in_notes_do_not_split_a_result(quote, tmp_path):
    rows = "".join(
        f"{name},9000.5,{quote}no extinction; no distance | none{quote}\n" for name in "αβ"
    )
    (tmp_path / "fits.csv").write_text(f"name,wd_teff,notes\n{rows}", "utf-8")
    written = secondlight.write_table(tmp_path / "fits.csv", tmp_path / "a.tex")
    assert written["wd_teff"].tolist() == [9000.5] * 2
    assert r"$\alpha$ & $9000$" in (tmp_path / "a.tex").read_text("utf-8")
    with pytest.raises(UsageError, match="is for a journal"):
        secondlight.write_table(tmp_path / "a.tex", tmp_path / "b.mrt")


def test_inspect_takes_no_other_stars_bands_and_passes_over_bad_files(mock, xp, tmp_path):
    (tmp_path / "bad.csv").write_text("junk")
    given, bands = [mock / "xp.parquet", tmp_path / "bad.csv"], Table.read(mock / "photometry.csv")
    assert secondlight.inspect_white_dwarf(given, bands[:1], name=xp.source_id[0]).row["snr"] > 0
    for others in (bands[1:2], bands[1:3]):
        with pytest.raises(secondlight.InputError, match="the photometry has no"):
            secondlight.inspect_white_dwarf(given, others, name=xp.source_id[0])


def test_inspect_from_the_shell(command, binary_file, mock, truth):
    pair = truth["source_id"][truth["companion_fraction"].argmax()]
    searches = {
        "secondary_teff": ["ultracool", "inspect", binary_file],
        "companion_teff": [
            "whitedwarf",
            "inspect",
            "--photometry",
            mock / "photometry.csv",
            "--name",
            pair,
        ],
    }
    for quantity, words in searches.items():
        files = ["--figure", "a.pdf", "--posterior", "b.png", "--samples", f"{quantity}.ecsv"]
        status, printed = command(*words, *files)
        assert status == 0 and "Probability" in printed and quantity in printed
        assert Table.read(f"{quantity}.ecsv")[quantity].unit == "K"
        assert b"/Type3" not in Path("a.pdf").read_bytes() and Image.open("b.png").width == 680


def test_a_white_dwarfs_figure_names_its_bands_and_fits_a_column(mock, xp):
    name = xp.source_id[xp.snr().argmax()]
    solution = secondlight.inspect_white_dwarf(
        mock / "xp.parquet", mock / "photometry.csv", name=name
    )
    figure = solution.plot()
    assert figure.get_figwidth() == 3.4 and len(figure.axes) == 4
    assert {"Hα", "NUV", "J"} <= {text.get_text() for axes in figure.axes for text in axes.texts}
    own = Figure().subplots()
    assert solution.plot(own) is own.figure and len(own.get_legend().texts) == 5


def test_refused_objects_are_drawn(mock, xp, binary_file, tmp_path):
    wavelength = np.linspace(0.9, 2.4, 500)
    smooth = Spectrum.from_arrays(wavelength, wavelength**-3, 0.01 * wavelength**-3)
    few = Table(
        {"name": ["few"], "sdss_g": [17.0], "e_sdss_g": [0.1], "sdss_r": [17.0], "e_sdss_r": [0.1]}
    )
    refused = {
        "no molecular bands": secondlight.inspect_ultracool(smooth),
        "fewer than 4": secondlight.inspect_white_dwarf(photometry=few),
        "S/N": secondlight.inspect_white_dwarf(
            mock / "xp.parquet", name=xp.source_id[xp.snr().argmin()]
        ),
    }
    for why, solution in refused.items():
        assert why in solution.row["status"] and not solution.probabilities
        assert why in solution.plot().texts[0].get_text().replace("\n", " ")
    (tmp_path / "empty.txt").touch()
    secondlight.classify(
        [smooth, tmp_path / "empty.txt", binary_file], figures=tmp_path / "figures"
    )
    assert [path.name[:10] for path in sorted(tmp_path.glob("figures/*.png"))] == [
        "0001_2MASS",
        "0002_spect",
    ]


def test_figures_that_share_their_axes_look_like_those_drawn_alone(binary_file, tmp_path):
    plot = secondlight.inspect_ultracool(binary_file).decomposition
    other = replace(plot, title="another", data=9 * plot.data)
    assert other.layout == plot.layout and other.scales != plot.scales
    save_figures({}, [(tmp_path / f"{n}.png", plot if n in "ab" else other) for n in "axb"])
    draw_decomposition(plot).savefig(tmp_path / "c.png")
    first, second, alone = (
        np.asarray(Image.open(tmp_path / f"{n}.png").convert("L"), float) for n in "abc"
    )
    assert (first == second).all() and np.median(first) == 255
    title = slice(0, 50)  # whose letters are set by another library
    assert np.abs(first - alone)[title.stop :].mean() < 0.5
    assert (255 - first[title]).sum() == pytest.approx((255 - alone[title]).sum(), rel=0.1)
