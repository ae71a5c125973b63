"""The ultracool methods on the SpeX library. Reserved sources are left out of every rate."""

from dataclasses import replace

import numpy as np
from astropy.table import Table
from common import row, run_sections, share
from splat_library import catalogue, spectra_folder, stars_of

import secondlight
from secondlight.core.tables import read_table
from secondlight.spectra.spectral_types import type_number, type_numbers
from secondlight.spectra.spectrum import Spectrum
from secondlight.ultracool.blends import PairRange, blend, draw_pairs
from secondlight.ultracool.library import bundled_singles
from secondlight.ultracool.methods import Method, apply
from secondlight.ultracool.sample import WAVELENGTH, Sample, blurring_matrix

# Read off the recall maps, so these flatter.
BEST_PAIRS = {"b10": PairRange((26, 29), (33, 36)), "b14": PairRange((23, 26), (33, 35))}
Forest = secondlight.ForestSettings


def library_files(data):
    files, listed = catalogue(), Table.read(data / "ultracool/not_for_training.csv")
    for reason in ("reserved", "peculiar_or_other"):
        files[reason] = np.isin(
            files["star"], stars_of(listed["source_key"][listed["reason"] == reason])
        )
    return files


def real_objects(data):
    files = library_files(data)
    files = files[~files["reserved"]]
    binaries = Table.read(data / "ultracool/known_binaries.csv")
    binaries = binaries[
        [not ("earlier_than_M7" in f or "duplicate" in f) for f in binaries["flags"].filled("")]
    ]
    peculiars = files[files["peculiar_or_other"]]
    scored = secondlight.classify(
        [spectra_folder() / name for name in peculiars["file"]], method="indices"
    )
    # One spectrum for each star, the best; and only stars that are typed M6 or later.
    order = np.argsort(-scored["snr"])
    peculiars = peculiars[order[type_numbers(scored["spectral_type"])[order] >= 16]]
    peculiars = peculiars[np.unique(peculiars["star"], return_index=True)[1]]
    astrometry = data / "ultracool/astrometry.csv"
    binaries = binaries[np.isin(binaries["file"], files["file"])]
    return {
        "binaries": binaries,
        "peculiars": peculiars[["file"]],
        "spectra": spectra_folder(),
    }, astrometry


def _show(title, summary, *wanted):
    print(f"\n{title}\n")
    for subset, metric, value, low, high, n in summary:
        if any(subset.startswith(s) and metric.startswith(m) for s, m in wanted):
            row(subset, metric, f"{value:.3f} ({low:.3f}–{high:.3f}, n = {n:,})")


def typing(data, scratch):
    files = library_files(data)
    result = secondlight.classify([spectra_folder() / name for name in files["file"]])
    result = result[~np.strings.endswith(result["file"], "]")]  # five second apertures
    row("rows", len(result), "ok", np.sum(result["status"] == "ok"))
    published = type_numbers(files["NIR_TYPE"])
    close = np.abs(type_numbers(result["spectral_type"]) - published) <= 1
    listed = (published >= 16) & ~files["reserved"]
    row("within one subtype of SPLAT's near-infrared type", share(close[listed]))
    row(
        "of those that cite a paper",
        share(close[listed & ~np.isin(files["NIR_TYPE_REF"], ["SPL", ""])]),
    )
    for kind in ("GALAXY", "GIANT", "STAR", "WD"):
        row(f"{kind} refused", share(result["status"][files["OBJECT_TYPE"] == kind] != "ok"))
    for method in ("mixture", "forest"):
        found = secondlight.classify(spectra_folder() / "10153_10423.fits.gz", method=method)[0]
        row(
            "2MASS J0518−2828",
            method,
            found["is_candidate"],
            found["primary_type"],
            found["secondary_type"],
        )


def methods(data, scratch):
    real, astrometry = real_objects(data)
    general = [("all", ""), ("confirmed", "recall"), ("confirmed", "both"), ("peculiar", "")]
    by_group = [("", "false-positive"), ("B1", "recall")]
    for method in ("mixture", "forest", "templates", "indices"):
        summary = secondlight.evaluate(scratch / method, method=method, **real)
        _show(method, summary, *general, *by_group)
    _show(
        "mixture, with parallaxes",
        secondlight.evaluate(astrometry=astrometry, **real),
        *general,
        *by_group,
        ("measured", ""),
    )


def paper(data, scratch):
    """The paper's threshold, under the notebooks' split and under a split by star."""
    real, _ = real_objects(data)
    wanted = [
        (s, m)
        for s in ("all", "low", "medium", "high")
        for m in ("recall", "false", "primary sc", "secondary sc")
    ]
    for split in ("after-augmenting", "by-star"):
        forest = Forest(majority_vote=True, regressor=True)
        summary = secondlight.evaluate(scratch, method="forest", forest=forest, split=split, **real)
        _show(f"forest, majority vote, {split}", summary, *wanted, ("confirmed", "recall"))
        maps = Table.read(scratch / "maps.csv")
        for metric in ("primary scatter", "secondary scatter"):
            cells = maps["value"][(maps["metric"] == metric) & (maps["n"] >= 10)]
            row(metric, f"median of {len(cells)} pairs of types", np.median(cells))
    for method in ("b10", "b14"):
        summary = secondlight.evaluate(scratch / method, method=method, **real)
        _show(
            method,
            summary,
            *((s, m) for s in ("all", method.upper(), "confirmed") for m in ("recall", "false")),
        )
        trials = read_table(scratch / method / "trials.parquet", {}).table
        best = BEST_PAIRS[method].holds(trials["true_primary"], trials["true_secondary"])
        row(BEST_PAIRS[method], share(trials["is_candidate"][best & (trials["kind"] == "blend")]))
    for rule in ("as-t9", "drop"):
        shares = secondlight.population(later_than_t9=rule)
        for group in dict.fromkeys(shares["group"]):
            values = shares["share"][shares["group"] == group]
            row(rule, group, values[0], f"{values.min():.3f}–{values.max():.3f} as the slopes vary")


def _through(sample, start, end, blur, step, rng):
    """SpeX spectra as another instrument would record them, at S/N 30 or their own."""
    blurred = replace(sample, flux=sample.flux @ blurring_matrix(blur).T).degraded(30, rng)
    bins = np.flatnonzero((start <= WAVELENGTH) & (end >= WAVELENGTH))
    bins = bins[: len(bins) // step * step].reshape(-1, step)
    pairs = zip(
        blurred.flux[:, bins].mean(axis=2),
        blurred.error[:, bins].mean(axis=2) / step**0.5,
        strict=True,
    )
    return Sample.from_spectra([Spectrum(WAVELENGTH[bins].mean(axis=1), *pair) for pair in pairs])


def instruments(data, scratch):
    """Other instruments are simulated from SpeX spectra of stars that the model never saw."""
    setups = {
        "SpeX": (0.9, 2.4, 0, 1),
        "1.21–1.88 µm (Euclid)": (1.21, 1.88, 0, 1),
        "0.9–1.8 µm": (0.9, 1.8, 0, 1),
        "blurred to R 40 (JWST prism)": (0.9, 2.4, 0.03, 4),
        "33 nm pixels (SPHEREx)": (0.9, 2.4, 0, 9),
    }
    rng, tables, excluded = np.random.default_rng(0), {name: ([], []) for name in setups}, []
    for seen, unseen in bundled_singles().splits(4, rng):
        model, pairs = Method().fit(seen, rng), draw_pairs(unseen, 600, rng)
        blends = blend(unseen, *pairs, np.full(600, np.inf), rng)
        for name, setup in setups.items():
            for results, sample in zip(tables[name], (unseen.sample, blends), strict=True):
                results.append(apply(model, _through(sample, *setup, rng))["is_candidate"])
        result = apply(model, blends)
        for text, true in zip(result["ruled_out"], unseen.types[pairs[1]].round(), strict=True):
            excluded.append(bool(text) and type_number(text[:2]) <= true <= type_number(text[-2:]))
    row("instrument, S/N 30", "false-positive rate", "recall of simulated blends")
    for name, (singles, blends) in tables.items():
        row(name, share(np.concatenate(singles)), share(np.concatenate(blends)))
    row("blends whose true companion is wrongly ruled out", share(np.array(excluded)))


def formats(data, scratch):
    for result in secondlight.classify(data / "ultracool/formats"):
        row(
            result["file"].rpartition("/")[2],
            result["status"],
            result["spectral_type"],
            result["is_candidate"],
        )


if __name__ == "__main__":
    run_sections(__doc__, typing, methods, paper, instruments, formats)
