import numpy as np
import pytest
from astropy.table import Table, vstack
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import logsumexp
from test_sed import BANDS, COOL, CURVES, HOT, light, photometry

from secondlight import InputError, fit, inspect_white_dwarf, scan
from secondlight.gaia.instrument import TO_SI, line_spread
from secondlight.sed.grids import WAVELENGTH, blackbody, bundled_grid
from secondlight.spectra.extinction import transmission
from secondlight.twobody import engine
from secondlight.twobody.amplitudes import SIZE_TAIL
from secondlight.twobody.families import cataclysmic, dwarfs, hydrogen, nebulae, quasars, unusual
from secondlight.twobody.families.white_dwarf import white_dwarfs
from secondlight.twobody.family import Hypothesis
from secondlight.twobody.observation import Observation, Surroundings
from secondlight.twobody.photometry import band_response

RESPONSE = band_response(dict(zip(BANDS, CURVES, strict=True)))


def plain_evidence(families, best, flux, error, distance, distance_error):
    """The sum over every node, and over a grid of amplitudes, with the best fit's covariance."""
    nodes, total = [family.seen_by(RESPONSE)[1] for family in families], best.light[0].sum(axis=0)
    covariance = np.diag(error**2) + np.outer(total, total) * RESPONSE.calibration
    for kind, own, node in zip(nodes, best.light[0], best.node[0], strict=False):
        covariance += np.outer(own, own) * kind.scatter[kind.regime[node]]
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    bodies, count, terms = len(nodes), len(flux), []
    steps = np.stack(np.meshgrid(*bodies * [np.linspace(-0.6, 0.6, 61)]), -1).reshape(-1, bodies)
    for chosen in np.ndindex(*(len(kind.cell) for kind in nodes)):
        shapes, log_prior, size, variance = (
            np.array([getattr(kind, name)[..., n] for kind, n in zip(nodes, chosen, strict=True)])
            for name in ("light", "log_prior", "log_size", "size_variance")
        )
        centre, left, *_ = np.linalg.lstsq(whitening @ shapes.T, whitening @ flux)
        if centre.min() <= 0 or left > best.chi2[0] + 30:
            continue
        log_amplitude = np.log(centre) + steps
        chi2 = np.sum(((flux - np.exp(log_amplitude) @ shapes) @ whitening.T) ** 2, axis=1)
        tail = max(12, count)
        beyond = count / 2 + (tail + count) / 2 * np.log((tail + chi2) / (tail + count))
        spread = np.diag(variance) + (2 * distance_error / distance) ** 2
        prior = stats.multivariate_t(size - 2 * np.log(distance), spread, SIZE_TAIL)
        weights = prior.logpdf(log_amplitude) - np.where(chi2 < count, chi2 / 2, beyond)
        terms.append(log_prior.sum() + logsumexp(weights) + bodies * np.log(0.02))
    return logsumexp(terms) + np.log(np.diag(whitening)).sum()


@settings(max_examples=4)
@given(st.integers(0, 10_000), st.booleans())
def test_the_fast_engine_agrees_with_a_plain_sum(seed, is_pair):
    rng = np.random.default_rng(seed)
    teff = np.geomspace(11_000, 22_000, 18)
    families = [white_dwarfs("star", bundled_grid("da"), "", teff, hydrogen.scatter)]
    true = light("da", rng.uniform(13_000, 19_000), 8, rng.uniform(0.01, 0.016))
    if is_pair:
        families.append(dwarfs.companions())
        true = true + light("dwarfs", rng.uniform(2700, 3200), 5, rng.uniform(0.13, 0.2))
    error = 0.08 * true @ RESPONSE.matrix
    flux = rng.normal(true @ RESPONSE.matrix, error)
    around = Surroundings(*np.array([[100.0], [4.0], [0.0], [0.0], [np.nan], [np.nan]]))
    hypotheses = [Hypothesis("one", families[:1], 1, True), Hypothesis("two", families, 1, True)]
    observation = Observation(flux[None], np.diag(error**2)[None], flux[None], np.nan * flux[None])
    best = engine.Engine(RESPONSE, hypotheses[: 1 + is_pair]).solve(observation, around).fits[-1]
    slow = plain_evidence(families, best, flux, error, 100, 4)
    assert best.log_evidence[0] == pytest.approx(slow, abs=0.3)


def test_the_shortcuts_change_few_verdicts(mock, monkeypatch):
    ids = Table.read(mock / "truth.csv")["source_id"][:300].tolist()
    fast = scan(mock / "xp.parquet", ids=ids)
    thorough = {"PLAIN_LEAD": np.inf, "HOPELESS": np.inf, "CLOSE": 30, "FAINTEST_CELL": 1e-5}
    for name, value in (thorough | {"COARSE_BUDGET": 500, "FINE_BUDGET": 4000}).items():
        monkeypatch.setattr(engine, name, value)
    slow = scan(mock / "xp.parquet", ids=ids)
    assert np.sum(fast["is_candidate"] != slow["is_candidate"]) <= 1 < slow["is_candidate"].sum()
    assert np.nanquantile(np.abs(fast["p_binary"] - slow["p_binary"]), 0.99) < 0.05
    assert np.nanmedian(np.abs(fast["wd_teff"] / slow["wd_teff"] - 1)) < 0.01


@pytest.mark.parametrize("loss", [0, 30])
def test_sparing_sound_stars_the_bad_band_trials_changes_no_verdict(mock, monkeypatch, rng, loss):
    """Refining can cost a bright single so much evidence that a pair overtakes it."""
    refine = engine._Search._refine

    def refine_at_a_loss(search):
        refine(search)
        for single in search.fits[:2]:
            single.log_evidence[:] -= loss

    monkeypatch.setattr(engine._Search, "_refine", refine_at_a_loss)
    table = Table.read(mock / "photometry.csv")[:150]
    for band in ("GALEX/GALEX.NUV", "2MASS/2MASS.J", "WISE/WISE.W1"):
        table[band] += rng.choice([-1.5, 0, 1], len(table), p=[0.1, 0.8, 0.1])
    given = {"xp": mock / "xp.parquet", "ids": table["source_id"].tolist(), "photometry": table}
    fast = scan(**given)
    monkeypatch.setattr(engine, "MANY_POINTS", np.inf)
    slow = scan(**given)
    assert fast["is_candidate"].any() and all(fast["is_candidate"] == slow["is_candidate"])
    assert np.nanmax(np.abs(fast["wd_teff"] / slow["wd_teff"] - 1)) < 0.03


def test_photometry_finds_companions_that_the_spectrum_misses(mock, truth):
    alone, joint = (
        scan(mock / "xp.parquet", catalogue=mock / "catalogue.csv", photometry=table)
        for table in (None, mock / "photometry.csv")
    )
    is_pair, scored = truth["label"] == "binary", joint["status"] == "ok"
    missed = [np.sum(~result["is_candidate"][is_pair & scored]) for result in (alone, joint)]
    assert missed[1] <= missed[0] / 2 and joint["is_candidate"][~is_pair].mean() < 0.003
    singles = joint[scored & ~is_pair & (joint["best_model"] == "white_dwarf")]
    assert np.isnan(singles["companion_teff"]).all() and not any(singles["companion_type"])
    is_helium = truth["is_helium"].astype(str) == "True"
    assert np.mean(((joint["wd_atmosphere"] == "helium") == is_helium)[scored]) > 0.9


def test_gaias_magnitudes_do_not_count_twice(mock):
    table = Table.read(mock / "photometry.csv")[:40]
    table = table[[name for name in table.colnames if "/" not in name or "GAIA" in name]]
    given = {"xp": mock / "xp.parquet", "ids": table["source_id"].tolist()}
    with_bands, without = scan(photometry=table, **given), scan(catalogue=table, **given)
    np.testing.assert_allclose(with_bands["binary_score"], without["binary_score"], rtol=1e-5)


def test_photometry_that_names_no_source_is_refused(mock):
    with pytest.raises(InputError, match="'star' is not a source id"):
        scan(mock / "xp.parquet", photometry=photometry(HOT))


def test_an_objects_row_does_not_depend_on_its_neighbours():
    own = photometry(HOT + COOL)[2:7]
    (alone,), (_, among) = fit(own), fit(vstack([photometry(HOT, name="other"), own]))
    for name in ("binary_score", "wd_teff", "wd_mass_low", "companion_teff_high"):
        assert among[name] == pytest.approx(alone[name], rel=1e-4)


def test_a_helium_star_gets_its_own_temperature_mass_and_age():
    (row,) = fit(photometry(light("db", 16_000, 8, 0.0128)))
    assert row["wd_atmosphere"] == "helium" and row["p_helium"] > 0.9
    assert row["wd_teff"] == pytest.approx(16_000, rel=0.04)
    assert row["wd_mass_low"] < 0.595 < row["wd_mass_high"]
    assert row["wd_logg"] == pytest.approx(8, abs=0.06)
    assert row["wd_cooling_age"] == pytest.approx(0.17, abs=0.04)


@pytest.mark.parametrize("depth", [1.5 * unusual.METALS, 0.7 * unusual.SWAN_BANDS])
def test_absorbed_white_dwarfs_stay_single(depth):
    (row,) = fit(photometry(light("db", 6500, 8, 0.0125) * np.exp(-depth))[2:])
    assert (row["status"], row["best_model"]) == ("ok", "white_dwarf")


@pytest.mark.parametrize("band", range(len(BANDS)))
@pytest.mark.parametrize("change", [1.0, -1.5])
def test_one_bad_band_goes_and_no_other(band, change):
    table = photometry(HOT + COOL)
    table["mag"][band] += change
    (row,) = fit(table)
    assert row["is_candidate"] and row["wd_teff"] == pytest.approx(16_000, rel=0.08)
    assert f"fits no model, left out: {BANDS[band]}" in row["notes"].split("; ")


def test_limits_that_the_fit_keeps_make_it_look_no_better_and_are_drawn_as_limits(rng):
    table = photometry(HOT + COOL)
    table["mag"] += rng.normal(0, 0.03, len(table))
    table["is_limit"] = False
    limits = table[:2].copy()
    limits["band"], limits["mag"], limits["is_limit"] = (
        ["WISE/WISE.W3", "WISE/WISE.W4"],
        [11, 8],
        True,
    )
    (plain,), limited = fit(table), inspect_white_dwarf(photometry=vstack([table, limits]))
    for name in ("reduced_chi2", "vgf_b", "misfit"):
        assert limited.row[name] == pytest.approx(plain[name], rel=0.05)
    plot = limited.decomposition
    assert np.isnan(plot.data[-2:]).all() and np.isnan(plot.limits[:-2]).all()
    assert plot.limits[-1] == pytest.approx(8166 * 10 ** (-0.4 * 8), rel=1e-3)
    assert "upper limit" in [text.get_text() for text in limited.plot().legends[0].texts]


def test_a_mismatched_survey_goes_whole():
    table = photometry(HOT + COOL)
    table["mag"][np.strings.startswith(BANDS, "2MASS")] -= 1.2
    (row,) = fit(table)
    assert row["points"] == len(BANDS) - 3 and row["companion_teff"] == pytest.approx(2900, abs=100)


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from([0.05, 1, 6]))
def test_any_photometry_gets_a_consistent_row(seed, wildness):
    rng = np.random.default_rng(seed)
    table = photometry(
        HOT + rng.integers(2) * COOL, distance=10 ** rng.uniform(0, 5), av=rng.choice([0, 5])
    )
    table["mag"] += wildness * rng.normal(size=len(table))
    table["mag_error"], table["is_limit"] = (
        10 ** rng.uniform(-4, 0, len(table)),
        rng.random(len(table)) < 0.2,
    )
    (row,) = fit(table[rng.random(len(table)) < 0.8])
    assert row["is_candidate"] == (row["p_binary"] > 0.5) == (row["best_model"] == "binary")
    assert (row["status"] == "ok") == np.isfinite(row["binary_score"])
    assert row["is_candidate"] or not row["is_golden"]
    for name in ("wd_teff", "wd_radius", "wd_mass", "companion_teff", "companion_fraction"):
        assert not (row[f"{name}_low"] > row[name] or row[name] > row[f"{name}_high"])


def as_xp(flux, rng):
    flux = TO_SI * np.atleast_2d(flux) @ line_spread(WAVELENGTH)
    flux *= 1e-17 / flux.mean()
    error = 0.03 * (flux + flux.mean())
    return Table({"source_id": [7], "flux": rng.normal(flux, error), "flux_error": error})


@pytest.mark.parametrize(
    ("family", "node"),
    [
        (cataclysmic.cataclysmic_variables, 40),
        (quasars.quasars, 100),
        (lambda: nebulae.nebulae(is_bright=True), 6),
        (nebulae.symbiotic_stars, 30),
    ],
)
def test_a_rival_is_named(family, node, rng):
    flux = family().light(np.eye(len(WAVELENGTH)))[node] * transmission(WAVELENGTH, 0.2)
    (row,) = scan(as_xp(flux, rng))
    assert row["status"] == f"looks like a {family().name}" and not row["is_candidate"]


def test_a_reddened_hot_star_is_single_and_a_subdwarfs_companion_is_found(rng):
    subdwarf = light("da", 30_000, 7, 0.18)
    (reddened,) = scan(as_xp(blackbody(70_000.0) * transmission(WAVELENGTH, 1.5), rng))
    (pair,) = scan(as_xp(subdwarf + light("dwarfs", 4800, 5, 0.75), rng))
    assert reddened["status"] == "ok" and not reddened["is_candidate"]
    assert pair["is_candidate"] and pair["companion_type"][0] in "GK"


def test_a_solution_holds_the_row_its_draws_and_its_curves(mock, truth):
    solution = inspect_white_dwarf(photometry=photometry(HOT + COOL, name="<b>"))
    assert solution.row["wd_teff"] == fit(photometry(HOT + COOL))["wd_teff"][0]
    assert sum(solution.probabilities.values()) == pytest.approx(1)
    assert solution.probabilities["white dwarf + dwarf"] > 0.9
    assert np.median(solution.samples["companion_teff"]) == pytest.approx(2900, abs=80)
    np.testing.assert_allclose(sum(solution.components), solution.decomposition.data, rtol=0.06)
    assert "&lt;b&gt;" in solution._repr_html_() and "<b>" not in solution._repr_html_()
    figure = Figure()
    assert solution.plot(figure.subplots()) is figure and len(solution.plot().axes) == 2

    name = truth["source_id"][(truth["companion_fraction"] > 0.3) & (truth["g_mag"] < 17.5)][0]
    given = {"xp": mock / "xp.parquet", "photometry": mock / "photometry.csv"}
    joint = inspect_white_dwarf(name=int(name), **given)
    assert joint.row["wd_mass"] == scan(ids=[name], **given)["wd_mass"][0]
    assert joint.row["is_candidate"] and len(joint.wavelength) > 34
    with pytest.raises(InputError, match="found 1500 such objects"):
        inspect_white_dwarf(mock / "xp.parquet")
