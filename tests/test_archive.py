"""The archives' clients against strict stand-ins of our own, on loopback."""

import csv
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from archive_servers import PASSWORD, USER, Server, Sky, check_adql
from astropy.table import Table
from run_page import ONLINE, run_example

import secondlight
from secondlight import InputError, UsageError
from secondlight.archive import asking, services
from secondlight.gaia import cuts
from secondlight.gaia.calibration import corrected_coefficients
from secondlight.gaia.ids import read_ids
from secondlight.gaia.xp import DR4
from secondlight.whitedwarf.binning import binning_matrix

STARS, WITH_XP = 130, 120


@pytest.fixture(scope="module")
def stars(mock):
    table = Table.read(mock / "catalogue.csv")[:STARS]
    table["source_id"] = np.arange(1, STARS + 1) * (cuts.ID_LIMIT // (STARS + 1))
    return table


@pytest.fixture(scope="module")
def sky(stars, xp):
    spectra = replace(xp[:WITH_XP], source_id=np.asarray(stars["source_id"][:WITH_XP]))
    sky = Sky(stars, spectra)
    values = spectra.values @ binning_matrix(spectra.release) @ np.linalg.pinv(binning_matrix(DR4))
    dr4 = replace(spectra, source_id=sky.dr4_ids[:WITH_XP], release=DR4, values=values)
    errors = 0.2 * np.abs(values).mean(axis=1, keepdims=True) * np.ones_like(values)
    sky.spectra["Gaia DR4"] = replace(
        dr4, values=2 * values - corrected_coefficients(dr4), errors=errors
    )
    return sky


@pytest.fixture
def hosts(sky, monkeypatch):
    """The stand-ins, in place of the default hosts."""
    monkeypatch.setattr(asking, "FIRST_WAIT", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server("esa", sky) as esa, Server("aip", sky) as aip, Server("vizier", sky) as vizier:
        defaults = {
            "ESA": esa.url,
            "AIP": f"{aip.url}/tap",
            "VIZIER": vizier.url,
            "VIZIER_TAP": vizier.url,
        }
        for name, address in defaults.items():
            monkeypatch.setattr(services, name, address)
        yield SimpleNamespace(esa=esa, aip=aip, vizier=vizier)


@pytest.fixture
def credentials(tmp_path):
    (path := tmp_path / "login.txt").write_text(f"{USER}\n{PASSWORD}\n")
    return path


def batch_sizes(server):
    return [form["ID"].count(",") + 1 for _, form, _ in server.requests if "ID" in form]


def held(folder):
    return sorted(secondlight.scan(folder / "xp")["source_id"])


def test_a_folder_keeps_the_rows_of_every_spectrum_in_it(hosts, stars, tmp_path):
    def files():
        texts = ((tmp_path / f"{name}.csv").read_text() for name in ("catalogue", "photometry"))
        return [
            sorted(sorted(row.items()) for row in csv.DictReader(text.splitlines()))
            for text in texts
        ]

    ids = stars["source_id"][:6].tolist()
    secondlight.fetch(ids, tmp_path)
    whole = files()
    assert len(secondlight.fetch(ids[4:], tmp_path)) == 2 and files() == whole
    secondlight.fetch(ids[:2], tmp_path, catalogue=False)
    assert files() == whole


@pytest.mark.parametrize(
    "text",
    [
        "'{0}\n'{1}\n",
        "Gaia DR3 {0}\nGaia EDR3 {1}\n",
        'designation\n"Gaia DR3 {0}"\n"Gaia DR3 {1}"\n',
        "[{0}, {1}]\n",
        "{0},\n{1},\n",
        "# my stars\n{0}  # the brighter\n\n{1}\n",
        "0\n{0}\n{1}\n",
        "Gaia id\n{0}\n{1}\n",
    ],
)
def test_a_list_of_ids_is_read_however_it_was_typed(text, tmp_path):
    ids = [4472832130942575872, 5937083312263887616]
    (tmp_path / "ids.txt").write_text(text.format(*ids))
    assert read_ids(tmp_path / "ids.txt").tolist() == ids


@pytest.mark.parametrize(
    "text", ["name,source_id\na,7\nb,Gaia DR2 8\n", "Gaia DR2 7\n", "GaiaDR2\n7\n"]
)
def test_ids_of_an_earlier_release_are_refused(text, tmp_path):
    (tmp_path / "ids.txt").write_text(text)
    with pytest.raises(InputError, match="DR2 ids"):
        read_ids(tmp_path / "ids.txt")


def test_a_user_with_no_account_gets_everything_and_an_account_of_each_id(hosts, stars, tmp_path):
    table = secondlight.fetch([7, *stars["source_id"]], tmp_path)
    assert table["has_xp"].tolist() == [False] + [True] * WITH_XP + [False] * 10
    assert (
        Table.read(tmp_path / "empty.csv")["reason"].tolist()
        == ["not in DR3"] + ["no XP spectrum"] * 10
    )
    np.testing.assert_allclose(table["av"][1:], stars["av"])
    np.testing.assert_allclose(table["distance"][1:], 1000 / stars["parallax"])
    assert table["period"][1] == 0.5 and held(tmp_path) == stars["source_id"][:WITH_XP].tolist()
    points = Table.read(tmp_path / "photometry.csv")
    own = points[points["name"] == stars["source_id"][0]]
    assert [band.rpartition(".")[2] for band in own["band"]] == [
        "G",
        "Gbp",
        "Grp",
        "J",
        "H",
        "Ks",
        "W1",
    ]
    assert own["is_limit"].tolist().count("True") == 1
    assert not (
        batch_sizes(hosts.esa) or hosts.aip.jobs or hosts.esa.rejections or hosts.aip.rejections
    )


@pytest.mark.parametrize(("signed_in", "sizes"), [(False, [50] * 4 + [30]), (True, [230])])
def test_esa_takes_over_from_aip_within_its_limits(
    hosts, stars, credentials, tmp_path, signed_in, sizes
):
    hosts.aip.faults, hosts.esa.zips = [("async", 503)] * asking.ATTEMPTS, signed_in
    ids = [*range(1, 101), *stars["source_id"]]  # the first batches come back as no bytes
    table = secondlight.fetch(
        ids, tmp_path / "a", catalogue=False, credentials=credentials if signed_in else None
    )
    assert table["has_xp"].sum() == WITH_XP and "took over" in table.meta["notes"][0]
    assert batch_sizes(hosts.esa) == sizes and not hosts.esa.rejections


@pytest.mark.parametrize(("option", "spared"), [("gaia_url", "aip"), ("xp_url", "esa")])
def test_no_default_host_stands_behind_an_address(hosts, sky, stars, tmp_path, option, spared):
    with Server("vizier", sky) as wrong, pytest.raises(InputError, match="404"):
        secondlight.fetch(stars, tmp_path, catalogue=False, **{option: wrong.url})
    assert len(wrong.requests) == 1 and not (hosts.aip.requests or hosts.esa.requests)


@pytest.mark.parametrize("fault", [500, 429, "cut", "html", "hang up"])
def test_a_passing_fault_is_retried_on_every_service(hosts, stars, tmp_path, fault):
    hosts.esa.faults = [("sync", fault), ("data", fault)]
    hosts.aip.faults, hosts.vizier.faults = (
        [("result", fault)],
        [("sync", fault), ("viz-bin", fault)],
    )
    for name, options in (("aip", {}), ("esa", {"gaia_url": hosts.esa.url, "catalogue": False})):
        table = secondlight.fetch(stars[:5], tmp_path / name, **options)
        assert table["has_xp"].all() and not any(
            "ESA" in n or "left" in n[:4] for n in table.meta["notes"]
        )
    points = secondlight.photometry(stars[:60], vizier=True)
    assert np.sum(points["band"] == "2MASS/2MASS.J") == 60
    assert not (hosts.esa.faults or hosts.aip.faults or hosts.vizier.faults or hosts.aip.jobs)


def test_a_reply_that_is_cut_to_nothing_is_not_taken_for_no_spectra(hosts, stars, tmp_path):
    hosts.esa.faults = [("data", "nothing")]
    assert secondlight.fetch(stars[:5], tmp_path, gaia_url=hosts.esa.url)["has_xp"].all()


def test_a_refusal_is_not_retried(hosts, sky, stars, tmp_path, monkeypatch):
    monkeypatch.setitem(sky.spectra, "Gaia DR4", None)
    with pytest.raises(InputError, match="No services found"):
        secondlight.fetch([1], tmp_path, release="dr4", catalogue=False)
    assert len(hosts.esa.requests) == 1


def test_a_login_that_lapses_falls_back_to_the_stated_limit(
    hosts, stars, credentials, tmp_path, monkeypatch
):
    monkeypatch.setattr(services.Services, "_sign_in", lambda *arguments: None)
    options = {"gaia_url": hosts.esa.url, "credentials": credentials, "catalogue": False}
    assert secondlight.fetch(stars, tmp_path / "a", **options)["has_xp"].sum() == WITH_XP
    assert batch_sizes(hosts.esa) == [130, 50, 50, 30]


def test_a_failed_run_resumes_without_asking_twice(hosts, stars, tmp_path):
    hosts.esa.faults = [("data", "none")] * 2 + [("data", "hang up")] * asking.ATTEMPTS
    ids, options = (
        [*range(1, 51), *stars["source_id"]],
        {"gaia_url": hosts.esa.url, "catalogue": False},
    )
    with pytest.raises(InputError, match="again to resume"):
        secondlight.fetch(ids, tmp_path, **options)
    hosts.esa.requests.clear()
    secondlight.fetch(ids, tmp_path, **options)
    assert batch_sizes(hosts.esa) == [50, 30] and held(tmp_path) == ids[50 : 50 + WITH_XP]


def test_a_table_that_fails_costs_only_its_columns(hosts, stars, tmp_path):
    hosts.vizier.faults = [("sync", 503)] * asking.ATTEMPTS
    table = secondlight.fetch(stars[:3], tmp_path)
    assert "av" not in table.colnames and "left out extinctions" in table.meta["notes"][0]
    assert "av" in secondlight.fetch(stars[:3], tmp_path).colnames


def test_the_cuts_are_fetched_in_slices_within_the_time_and_the_rows(
    hosts, stars, tmp_path, monkeypatch
):
    for module in ("gaia.cuts", "archive.tap"):
        monkeypatch.setattr(f"secondlight.{module}.MOST_ROWS", 20)
    monkeypatch.setattr("secondlight.archive.catalogues.FIRST_SLICES", 1)
    hosts.esa.most_rows, hosts.esa.whole_sky_seconds = 20, 200
    table = secondlight.fetch(None, tmp_path, cuts=True, catalogue=False, chunk_size=15)
    assert table["source_id"].tolist() == secondlight.select(stars[:WITH_XP])["source_id"].tolist()
    hosts.esa.requests.clear()
    secondlight.fetch(None, tmp_path, cuts=True, catalogue=False)
    assert len(table) > 80 and not (hosts.esa.requests or hosts.esa.jobs)


@pytest.mark.parametrize("release", ["dr3", "dr4"])
def test_the_printed_parts_are_adql_and_share_out_the_sample(command, sky, stars, release):
    printed = command("whitedwarf", "select", "--adql", "--release", release)[1]
    parts = printed.rpartition("Run each part")[0].split(";")
    check_adql(parts[0])
    found = [len(sky.database.execute(part).fetchall()) for part in parts]
    assert sum(found) == len(secondlight.select(stars[:WITH_XP])) and max(found) < sum(found) / 2


@pytest.mark.parametrize("password", [PASSWORD, "wr0ng-secret"])
def test_the_password_goes_to_esas_login_alone(
    hosts, stars, command, tmp_path, monkeypatch, password
):
    monkeypatch.setattr(services, "getpass", lambda prompt: password)
    stars[:3].write("ids.csv")
    status, printed = command("whitedwarf", "fetch", "ids.csv", "-o", "out", "--user", USER)
    assert status == (password != PASSWORD) and password not in printed
    requests = [r for host in vars(hosts).values() for r in host.requests]
    assert {path for path, *rest in requests if password in str(rest)} == {"/tap-server/login"}
    assert "Cookie" not in str([*hosts.aip.requests, *hosts.vizier.requests])
    assert not any(password.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    with pytest.raises(UsageError, match="no password"):
        secondlight.fetch(stars, tmp_path, gaia_url="http://me:secret@127.0.0.1:1")


@pytest.mark.parametrize("name", ONLINE)
def test_the_examples_that_download(hosts, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_example(name)


def test_check_says_what_works(hosts, command, credentials):
    hosts.aip.faults = [("async", 503)]
    status, printed = command("whitedwarf", "fetch", "--check", "--credentials", credentials)
    assert [line.endswith(": ok") for line in printed.splitlines()] == [
        False,
        True,
        True,
        True,
        True,
    ]
    assert status == 1 and "503" in printed and len(hosts.vizier.requests) == 2


@pytest.mark.parametrize("release", ["dr3", "dr4"])
def test_run_goes_from_dr3_ids_to_fits(hosts, sky, stars, truth, tmp_path, release):
    labels = Table({"source_id": stars["source_id"], "label": truth["label"][:STARS]})
    fits = secondlight.run(
        Table({"GaiaDR3": stars["source_id"]}), tmp_path, online=True, release=release
    )
    sources, own = (
        Table.read(tmp_path / "sources.csv"),
        sky.dr4_ids if release == "dr4" else stars["source_id"],
    )
    assert set(sources["source_id"]) <= set(own) and np.sum(sources["status"] == "ok") > 60
    assert len(fits) == len(Table.read(tmp_path / "candidates.csv")) > 0
    if release == "dr4":
        mapped = secondlight.read_labels(labels, to_dr4=tmp_path / "archive" / "catalogue.csv")
        assert mapped["source_id"].tolist() == own.tolist()
        assert "no probable match" in (tmp_path / "archive" / "empty.csv").read_text()


def test_ids_are_never_taken_for_another_releases(hosts, sky, stars, tmp_path):
    ids, folder = stars["source_id"][:6].tolist(), tmp_path / "xp"
    assert "--dr3-ids" in str(secondlight.fetch(ids, tmp_path, release="dr4").meta["notes"])
    catalogue = secondlight.fetch(ids, tmp_path, release="dr4", dr3_ids=True)
    assert catalogue["dr3_source_id"].tolist() == ids
    np.testing.assert_allclose(catalogue["av"], stars["av"][:6])
    result = secondlight.scan(folder, catalogue=catalogue, ids=Table({"GaiaEDR3": ids[:1]}))
    assert result["source_id"].tolist() == [sky.dr4_ids[0]] != ids[:1]
    assert set(secondlight.scan(folder, release="dr3")["status"]) == {
        "from DR4, but the ids are DR3's"
    }
    with pytest.raises(UsageError, match="another folder"):
        secondlight.fetch(ids, tmp_path)
    with pytest.raises(UsageError, match="--release dr4"):
        secondlight.fetch(catalogue, tmp_path / "other")
