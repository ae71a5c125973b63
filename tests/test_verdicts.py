"""The default detector's claims, on the bundled stars, which it scores without having seen them."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

import secondlight
from secondlight import Spectrum, classify, inspect_ultracool, read_spectrum
from secondlight.core.files import BUNDLED
from secondlight.spectra.resample import merge_orders, resample
from secondlight.spectra.spectral_types import type_number, type_numbers
from secondlight.spectra.spikes import without_spikes
from secondlight.ultracool.library import Library, bundled_peculiars, bundled_singles
from secondlight.ultracool.magnitudes import (
    MagnitudeRelation,
    absolute_j,
    at_unit_j,
    band_fluxes,
    j_flux,
)
from secondlight.ultracool.methods import Method, default_model, load_model
from secondlight.ultracool.mixture.clouds import Clouds
from secondlight.ultracool.mixture.instrument import Instrument
from secondlight.ultracool.mixture.likelihood import NOISE_STEP, Fit
from secondlight.ultracool.mixture.observed import Observed, noise_variance
from secondlight.ultracool.registry import METHODS
from secondlight.ultracool.sample import CLEAR, WAVELENGTH
from secondlight.ultracool.standards import standards


def spectra_of(library):
    rows = zip(library.sample.flux, library.sample.error, strict=True)
    return [Spectrum(WAVELENGTH, flux.astype(float), error.astype(float)) for flux, error in rows]


@pytest.fixture(scope="module")
def singles():
    spectra = spectra_of(bundled_singles()[::3])
    return spectra, classify(spectra)


def test_verdicts_name_the_kind_of_star(singles):
    odd, normal = bundled_peculiars(), singles[1]
    result = classify(spectra_of(odd))
    assert ((normal["verdict"] == "binary") == normal["is_candidate"]).all()
    assert np.mean(normal["verdict"] == "single") > 0.8
    assert np.mean(result["verdict"][odd.kinds == "young"] == "young") > 0.6
    assert result["is_candidate"].mean() < 0.05


def test_a_subdwarf_is_no_pair_and_gets_no_advice_on_units(singles):
    dimming = np.interp(WAVELENGTH, [1.05, 1.3, 1.6, 1.8, 2.1], [1.2, 1, 0.6, 0.4, 0.25])
    types = type_numbers(singles[1]["spectral_type"])
    dwarfs = [s for s, own in zip(singles[0], types, strict=True) if 21 <= own <= 27]
    result = classify([Spectrum(WAVELENGTH, s.flux * dimming, s.error * dimming) for s in dwarfs])
    assert np.mean(result["verdict"] == "subdwarf") > 0.8 and not result["is_candidate"].any()
    assert not any("flux-unit" in status for status in result["status"])


@pytest.mark.parametrize(
    ("power", "label", "stated", "status"),
    [
        (2, "", None, "as F_nu"),
        (0, "Jy", None, "as F_lambda"),
        (2, "erg/s/cm2/A", None, "heavily reddened"),
        (2, "", "flam", "heavily reddened"),
        (0, "", "Jy", "ok"),
    ],
)
def test_a_stated_unit_is_believed(single_file, power, label, stated, status):
    dwarf = read_spectrum(single_file)
    flux = f"flux ({label})" if label else "flux"
    table = Table({"wave": dwarf.wavelength, flux: dwarf.flux * dwarf.wavelength**power})
    (found,) = classify(table, flux_unit=stated)["status"]
    assert status in found and ("flux-unit" in found) == status.startswith("as")


def test_p_binary_starts_at_the_fields_rate_and_keeps_rising(singles):
    pairs = classify(BUNDLED / "demo")
    pairs = pairs[pairs["binary_score"] > 10]
    assert 0.1 < np.median(singles[1]["p_binary"]) < 0.22
    assert len(set(pairs["p_binary"].round(3))) == len(pairs) > 2 and min(pairs["p_binary"]) > 0.9


def test_a_type_is_ruled_out_only_if_it_would_have_shown(singles):
    added = []
    for spectrum, row in zip(*singles, strict=True):
        if row["ruled_out"]:
            own, last = type_number(row["spectral_type"]), type_number(row["ruled_out"][-2:])
            assert own >= 20 or last < 38
            ratio = 10 ** (-0.4 * (absolute_j(last) - absolute_j(own)))
            light = at_unit_j(standards().nearest(np.array([last]))) * j_flux(spectrum.flux[None])
            added.append(replace(spectrum, flux=spectrum.flux + ratio * light[0]))
    assert len(added) > 100 and classify(added)["is_candidate"].mean() > 0.9


def test_hot_pixels_are_left_out_and_counted(rng, singles):
    def struck(spectrum):
        flux = spectrum.flux.copy()
        flux[rng.choice(np.flatnonzero(flux > 0.3), 2, replace=False)] *= rng.uniform(2, 8, 2)
        return replace(spectrum, flux=flux)

    before, after = singles[1], classify(list(map(struck, singles[0])))
    assert np.mean(before["verdict"] != after["verdict"]) < 0.02
    assert np.mean(after["bad_pixels"] == before["bad_pixels"] + 2) > 0.9
    assert "hot or dead pixels" in after.meta["notes"][0]


@given(st.integers(0, 29), st.integers(30, 90), st.floats(0.9, 0.93))
def test_a_peak_in_wide_pixels_is_no_spike(standard, pixels, start):
    sharp = Spectrum(WAVELENGTH, standards().flux[standard], np.full(len(WAVELENGTH), 0.01))
    assert without_spikes(resample(sharp, np.linspace(start, 2.39, pixels)))[1] == 0


def test_a_step_between_orders_is_levelled():
    def order(start, end, scale):
        x = np.linspace(start, end, 1000)
        return Spectrum(x, scale * x, np.full(len(x), 0.05))

    merged = merge_orders([order(1.0, 1.25, 1.3), order(1.15, 1.5, 1.0)])
    np.testing.assert_allclose(merged.flux, merged.wavelength, rtol=1e-3)


@settings(max_examples=10)
@given(st.integers(0, 800), st.integers(10, 350), st.integers(8, 45))
def test_gaps_are_weighed_as_by_plain_linear_algebra(clouds, star, start, width):
    sample = bundled_singles().sample[star : star + 1]
    is_gap = np.abs(np.arange(len(WAVELENGTH)) - start - width / 2) < width / 2
    observed = Observed.of(replace(sample, flux=np.where(is_gap, np.nan, sample.flux)), clouds)
    fit, size = Fit.of(observed, clouds), observed.shape.shape[1]
    hidden = np.zeros((1, size)) if observed.hidden[0] is None else observed.hidden[0].astype(float)
    noise = noise_variance(np.exp(NOISE_STEP * np.round(np.log(observed.noise) / NOISE_STEP)))
    for h in (3, 60, 200):
        axes = clouds.rotation[:, h * size : (h + 1) * size].astype(float)
        covariance = axes * clouds.variances[h] @ axes.T + noise * (
            np.eye(size) + hidden.T @ hidden
        )
        offset = observed.shape[0] - clouds.centres[h]
        assert fit.distance[0, h] == pytest.approx(
            offset @ np.linalg.solve(covariance, offset), 0.02
        )
        assert fit.log_volume[0, h] == pytest.approx(np.linalg.slogdet(covariance)[1], abs=0.1)


@pytest.fixture(scope="module")
def clouds():
    model = default_model(Method())
    return Clouds(model.variations[-1], model.relations[-1], Instrument())


def test_hidden_pairs_do_not_brighten_the_relation(rng):
    library = bundled_singles()
    distance = rng.uniform(5, 50, len(library))
    is_pair = rng.random(len(library)) < np.where(distance < 20, 0.03, 0.45)
    measured = absolute_j(library.types) + rng.normal(0, 0.1, len(library)) - 0.7 * is_pair
    sample = library.sample.knowing(absolute_j=measured, absolute_j_error=0.03, distance=distance)
    relation = MagnitudeRelation.fit(replace(library, sample=sample))
    l2 = at_unit_j(sample.flux[np.abs(library.types - 22) < 0.3]).mean(axis=0)
    assert relation.zero[6] + relation.weights[6] @ l2 == pytest.approx(absolute_j(22), abs=0.08)
    assert relation.excess[6, -3] < 0.3


def test_a_library_star_is_not_compared_with_itself(monkeypatch):
    library = bundled_singles()
    spectra = spectra_of(library[(library.types > 28) & (library.sample.snr > 60)])

    def misfits():
        drawn = inspect_ultracool(spectra[0], method="templates").decomposition
        return np.median(classify(spectra)["misfit"]), np.std(drawn.residuals()[1])

    mixture, templates = misfits()
    monkeypatch.setattr(Library, "recognise", lambda self, sample: np.full(len(sample), -1))
    assert mixture > 1.1 * misfits()[0] and templates > 10 * misfits()[1]


def test_a_solution_is_the_row_with_its_model(binary_file):
    solution, (row,) = inspect_ultracool(binary_file), classify(binary_file)
    assert solution.row["binary_score"] == row["binary_score"]
    assert sum(solution.probabilities.values()) == pytest.approx(1)
    assert solution.probabilities["binary"] == pytest.approx(row["p_binary"])
    primary, secondary = band_fluxes(np.array(solution.components))
    for name, drawn in zip(("j", "h", "ks"), -2.5 * np.log10(secondary / primary), strict=True):
        assert row[f"delta_{name}_low"] < drawn < row[f"delta_{name}_high"]
        assert np.median(solution.samples[f"delta_{name}"]) == pytest.approx(
            row[f"delta_{name}"], abs=0.08
        )
    _, single, pair = np.array(solution.decomposition.residuals())[:, CLEAR]
    assert np.nanstd(pair) < 0.8 * np.nanstd(single)
    assert "delta_j" in solution._repr_html_()


def test_repeats_say_whether_they_agree(binary_file, single_file):
    pair, single = (read_spectrum(file) for file in (binary_file, single_file))
    names = ["same", "same", "other", "other", "lone"]
    spectra = [
        replace(spectrum, target={"name": name})
        for spectrum, name in zip([single, single, single, pair, pair], names, strict=True)
    ]
    assert classify(spectra)["repeats_agree"].tolist() == ["yes", "yes", "no", "no", ""]
    objects = Table({"file": [f"spectrum {n}" for n in range(5)], "name": names})
    spectra[1] = replace(
        single, flux=single.flux * np.where(np.abs(single.wavelength - 1.65) < 0.2, 1.25, 1)
    )
    combined = classify(spectra, combine=objects)
    assert combined["repeats_agree"].tolist() == ["no", "no", ""]
    assert combined["repeats_flagged"][1:].tolist() == [1, 1]


def test_a_faulty_repeat_is_left_out_of_the_average(single_file):
    dwarf = read_spectrum(single_file)
    objects = Table({"file": ["spectrum 0", "spectrum 1"], "name": ["star"] * 2})
    result = classify(
        [dwarf, replace(dwarf, flux=dwarf.flux * dwarf.wavelength**3)], combine=objects
    )
    assert tuple(result["spectral_type", "repeats_agree"][0]) == ("L5", "no")
    assert "spectrum 1 was left out" in result.meta["notes"][0]


def test_a_spike_three_pixels_wide_is_found(single_file):
    dwarf = read_spectrum(single_file)
    is_struck = np.abs(np.arange(len(dwarf.flux)) - np.searchsorted(dwarf.wavelength, 1.58)) < 2
    assert (
        without_spikes(replace(dwarf, flux=dwarf.flux * (1 + 0.5 * is_struck)))[1]
        == without_spikes(dwarf)[1] + 3
    )


def test_a_model_is_the_same_in_every_process_so_that_a_run_resumes():
    one, other = (load_model(BUNDLED / "mixture.npz")[1] for _ in range(2))
    assert joblib.hash(one) == joblib.hash(other)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "forest"])
def test_a_result_can_be_written_over_by_a_rerun(tmp_path, binary_file, method):
    for _ in range(2):
        secondlight.classify(binary_file, tmp_path / "out.csv", method=method)
    assert Table.read(tmp_path / "out.csv")["method"].tolist() == [method]
