"""The default ultracool detector on real spectra, through the command. No reserved source counts.

The library's own stars are scored by models that never saw them. Of the other real stars, half
were looked at while the detector was set; "unseen" is the other half.
"""

import time
import zlib
from dataclasses import replace

import numpy as np
from astropy.table import Table
from cases import command
from common import row, run_sections, share
from splat_library import spectra_folder
from ultracool_accuracy import library_files, real_objects

import secondlight
from secondlight.spectra.spectral_types import type_number, type_numbers
from secondlight.ultracool.library import bundled_peculiars, bundled_singles, bundled_standards
from secondlight.ultracool.magnitudes import NEARBY, absolute_j, at_unit_j, j_flux
from secondlight.ultracool.sample import WAVELENGTH, Sample


def _classified(files, scratch, *options):
    """A row for each of `files`, in their order."""
    table = command(spectra_folder(), scratch, "ultracool", "classify", ".", *options)[0]
    place = {name: n for n, name in enumerate(table["file"].tolist())}
    table = table[[place[name] for name in files["file"]]]
    table["is_candidate"] = table["is_candidate"].astype(str) == "True"
    return table


def _halves(title, outcome, chosen, files):
    unseen = np.array([zlib.crc32(str(star).encode()) % 2 == 1 for star in files["star"]])
    row(title, share(outcome[chosen & unseen]), share(outcome[chosen]))


def _dwarfs(data, count):
    """Spectra of M6–T9 dwarfs, drawn evenly from the library."""
    files = library_files(data)
    files = files[~files["reserved"] & (files["OBJECT_TYPE"] == "VLM")]
    files = files[type_numbers(files["LIT_TYPE"]) >= 16]
    names = files["file"][np.linspace(0, len(files) - 1, count).astype(int)]
    return [secondlight.read_spectrum(spectra_folder() / name) for name in names]


def verdicts(data, scratch):
    files, (real, astrometry) = library_files(data), real_objects(data)
    files = files[~files["reserved"]]
    names, pairs = files["file"].tolist(), real["binaries"]
    binary, odd = (np.isin(names, real[kind]["file"]) for kind in ("binaries", "peculiars"))
    gap = np.subtract(
        *(type_numbers(pairs[f"{p}_type"].filled("")) for p in ("secondary", "primary"))
    )
    wide = np.isin(names, pairs["file"][gap >= 3])
    single = np.isin(names, bundled_singles().files) & ~np.isin(names, bundled_standards().files)
    subdwarf = np.array(["subdwarf" in library for library in files["LIBRARY"]])
    subdwarf |= files["METALLICITY_CLASS"] != ""
    parallaxes = Table.read(astrometry)
    nearby = parallaxes["source_key"][parallaxes["parallax"].filled(0) > 1000 / NEARBY]
    sheet = data / "ultracool/ultracoolsheet_columns.csv"
    for title, options in (
        ("spectrum alone", ()),
        ("with the UltracoolSheet", ("--astrometry", sheet)),
    ):
        result = _classified(files, scratch, *options)
        flagged, ok = np.asarray(result["is_candidate"]), np.asarray(result["status"] == "ok")
        row(f"**{title}**", "unseen half", "all")
        row("scored", "", f"{ok.sum():,} of {len(ok):,}")
        _halves("confirmed binaries flagged", flagged, binary, files)
        _halves("… three or more subtypes apart", flagged, wide, files)
        if options:
            has = np.asarray(result["astrometry"] == "ok")
            _halves("… with a parallax", flagged, binary & has, files)
            single &= has
        _halves(
            "singles within 20 pc", flagged, single & np.isin(files["source_key"], nearby), files
        )
        _halves("all presumed singles", flagged, single, files)
        _halves("peculiar singles", flagged, odd, files)
        _halves("subdwarfs", flagged, subdwarf & ok, files)
        young = np.isin(names, bundled_peculiars().files[bundled_peculiars().kinds == "young"])
        for name, chosen in (("singles", single), ("young", young), ("subdwarfs", subdwarf & ok)):
            counts = np.unique(np.asarray(result["verdict"][chosen & ok]), return_counts=True)
            row(f"verdicts on {name}", ", ".join(f"{n} {v}" for v, n in zip(*counts, strict=True)))
    result = _classified(files, scratch)
    is_m = (result["status"] == "ok") & (type_numbers(result["spectral_type"]) < 20)
    last = type_numbers([text[-2:] for text in result["ruled_out"].filled("")])
    row("M dwarfs that rule out T8 or T9", share(last[is_m] >= 38))
    row("advised to change the flux unit", sum("flux-unit" in s for s in result["status"]))
    repeated = result["repeats_agree"].filled("")
    row("spectra that agree with their repeats", share(repeated[repeated != ""] == "yes"))


def ruling_out(data, scratch):
    """To each spectrum, add a real star of a type that it rules out."""
    rng, spectra, singles = np.random.default_rng(0), _dwarfs(data, 1000), bundled_singles()
    result, sample, added = secondlight.classify(spectra), Sample.from_spectra(spectra), []
    for own, flux, error in zip(result, sample.flux, sample.error, strict=True):
        if text := own["ruled_out"]:
            wanted = rng.integers(type_number(text[:2]), type_number(text[-2:]) + 1)
            other = rng.choice(np.argsort(np.abs(singles.types - wanted))[:5], 1)
            contrast = absolute_j(wanted) - absolute_j(type_number(own["spectral_type"]))
            light = at_unit_j(singles.sample.flux[other])[0] * j_flux(flux[None]) / 2.512**contrast
            added.append(secondlight.Spectrum(WAVELENGTH, flux + light, error))
    row("noticed once added (simulated)", share(secondlight.classify(added)["is_candidate"]))


def damage(data, scratch):
    rng, spectra = np.random.default_rng(1), _dwarfs(data, 1000)

    def with_hot_pixels(spectrum):
        flux, inside = spectrum.flux.copy(), np.abs(spectrum.wavelength - 1.65) < 0.75
        flux[rng.choice(np.flatnonzero(inside), 2, replace=False)] *= rng.uniform(2, 8, 2)
        return replace(spectrum, flux=flux)

    def with_gaps(spectrum):
        starts = rng.uniform(0.9, 2.4, (3, 1))
        ends = starts + rng.uniform(0.02, 0.1, (3, 1))
        lost = ((spectrum.wavelength > starts) & (spectrum.wavelength < ends)).any(axis=0)
        return replace(spectrum, flux=np.where(lost, np.nan, spectrum.flux))

    before = secondlight.classify(spectra)
    for harm in (with_hot_pixels, with_gaps):
        harmed, start = list(map(harm, spectra)), time.perf_counter()
        after, seconds = secondlight.classify(harmed), time.perf_counter() - start
        changed = (before["status"] != after["status"]) | (before["verdict"] != after["verdict"])
        row(
            harm.__name__,
            "status or verdict changed",
            share(changed),
            f"{len(spectra) / seconds:.0f}/s",
        )
        row(
            "", "candidates", f"{before['is_candidate'].sum()} became {after['is_candidate'].sum()}"
        )
    singles = bundled_singles().files
    spectra = [with_gaps(secondlight.read_spectrum(spectra_folder() / name)) for name in singles]
    row("singles flagged, with gaps", share(secondlight.classify(spectra)["is_candidate"]))


def nires(data, scratch):
    for result in command(data / "ultracool/nires", scratch, "ultracool", "classify", ".")[0]:
        row(*result["file", "status", "spectral_type", "verdict", "bad_pixels"])


if __name__ == "__main__":
    run_sections(__doc__, verdicts, ruling_out, damage, nires)
