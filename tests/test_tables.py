import gzip
import io

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from secondlight import InputError
from secondlight.core import store
from secondlight.core.columns import Columns
from secondlight.core.destination import TABLE
from secondlight.core.files import MEGABYTE, written_whole
from secondlight.core.job import Job
from secondlight.core.output import described
from secondlight.core.reading import blocks_in, read_bytes
from secondlight.core.tables import read_table

ALIASES = {"source_id": [], "parallax": ["plx"], "name": []}
IDS = [5853498713190525696, 5762406957886626816]
CLEAN = f"source_id,parallax,name\n{IDS[0]},1.25,Gl 1\n{IDS[1]},,é\n"


def parse_table(content, names):
    return blocks_in(io.BytesIO(content), MEGABYTE, names)[0].data


def write_table(parts, path):
    with Job("test", {}).running([(path, TABLE)]) as job:
        job.write_table(parts, path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace("\n", "\n,,\n\n").encode(),
        CLEAN.replace("source_id,parallax", "SOURCE_ID,Plx (mas)").encode(),
        ("My stars, as of 2024\n\n" + CLEAN).encode(),
        ("My stars,,\n# a comment\n" + CLEAN).encode(),
        ("# " + CLEAN).encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    table = Columns(parse_table(content, [*ALIASES, "plx"]), ALIASES)
    assert table.identifiers("source_id").tolist() == IDS
    np.testing.assert_array_equal(table.quantities("parallax", "mas"), [1.25, np.nan])
    assert table.text("name").tolist() == ["Gl 1", "é"]


@pytest.mark.parametrize(
    "ids", [("5.85349871319053E+18", "5.76241E+18"), ("5853498713190520000", "5762406957886620000")]
)
def test_ids_that_a_spreadsheet_rounded_are_refused(ids):
    table = parse_table("source_id,name\n{},a\n{},b\n".format(*ids).encode(), ALIASES)
    with pytest.raises(InputError, match="spreadsheet"):
        Columns(table, ALIASES).identifiers("source_id")


def test_a_blank_id_does_not_send_the_others_through_floats():
    table = parse_table(f"source_id,name\n{IDS[0] + 1},a\n,b\n".encode(), ALIASES)
    assert Columns(table, ALIASES).identifiers("source_id").tolist() == [IDS[0] + 1, -1]


def test_an_ambiguous_comma_is_named():
    with pytest.raises(InputError, match="1,250 could mark decimals or thousands"):
        parse_table(b"name\tparallax\na\t1,250\nb\t2,500\n", ALIASES)


def test_a_stated_unit_is_converted():
    table = Columns(parse_table(b"name,parallax (arcsec)\na,0.1\n", ALIASES), ALIASES)
    assert table.quantities("parallax", "mas") == pytest.approx([100])


@given(
    st.lists(
        st.tuples(*[st.floats(-1e30, 1e30, allow_subnormal=False)] * 3), min_size=1, max_size=8
    ),
    st.sampled_from([",", ";", "\t", " ", "|"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_numbers_survive_any_layout(rows, separator, newline, has_header):
    lines = [separator.join("abc")] * has_header + [separator.join(map(repr, row)) for row in rows]
    table = parse_table(newline.join(lines).encode(), "abc")
    assert [tuple(row) for row in table] == rows


@given(st.binary(max_size=200) | st.text('ab01,;.\t\n\r "#-e()|', max_size=80).map(str.encode))
def test_any_bytes_give_a_table_or_an_input_error(content):
    try:
        assert isinstance(parse_table(content, "ab"), Table)
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "vot", "parquet"])
def test_every_output_format_keeps_ids_and_parts(tmp_path, extension):
    table = Table({"source_id": IDS, "parallax": [1.5, np.nan], "name": ["a", "longer"]})
    path = tmp_path / f"out.{extension}"
    write_table([described(table, {"parallax": ("mas", "Parallax")}, seed=3), table], path)
    again = read_table(path, ALIASES)
    assert again.identifiers("source_id").tolist() == IDS * 2
    assert again.text("name").tolist() == ["a", "longer"] * 2
    if extension != "csv":
        saved = Table.read(path)
        assert saved["parallax"].unit == "mas"
        assert "seed" in str(saved.meta)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_table(Table({"name": ["=1+1", "@x", "ok"], "x": [-1.0, 0, 0]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:3] == ['"\'=1+1",-1', '"\'@x",0']


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), written_whole(path) as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_gzip_that_unpacks_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big.gz").write_bytes(gzip.compress(bytes(3 * MEGABYTE)))
    with pytest.raises(InputError, match="limit of 2 MB"):
        read_bytes(tmp_path / "big.gz", 2 * MEGABYTE)


def test_a_saved_file_of_another_kind_or_a_pickle_is_refused(tmp_path):
    store.save(tmp_path / "a.npz", "map", {"x": np.ones(2)})
    with pytest.raises(InputError, match="saved map, not a saved model"):
        store.load(tmp_path / "a.npz", "model")
    np.savez(tmp_path / "b.npz", metadata='{"kind": "map", "format": 1}', x=np.array([{}]))
    with pytest.raises(InputError, match="allow_pickle"):
        store.load(tmp_path / "b.npz", "map")
