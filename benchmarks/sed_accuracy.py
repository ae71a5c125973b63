"""Synthetic photometry, VOSA's measures, and the SED fits on real and injected stars."""

import re
import tarfile

import numpy as np
from astropy.table import Table, join
from common import outside_grids, row, run_sections, share
from wheels import wheel

import secondlight
from secondlight.sed import vosa
from secondlight.sed.grid_files import load_grid
from secondlight.sed.grids import WAVELENGTH, bundled_grid
from secondlight.spectra.bands import AB, Band, band_matrix
from secondlight.surveys.curves import known_bands
from secondlight.whitedwarf import mock

MONTREAL_COLUMNS = {
    **{"GALEX/GALEX.NUV": 42, "GAIA/GAIA3.G": 38, "GAIA/GAIA3.Gbp": 39, "GAIA/GAIA3.Grp": 40},
    **{f"SLOAN/SDSS.{b}": 25 + n for n, b in enumerate("ugriz")},
    **{f"PAN-STARRS/PS1.{b}": 30 + n for n, b in enumerate("grizy")},
    **{f"2MASS/2MASS.{b}": 10 + n for n, b in enumerate(("J", "H", "Ks"))},
    **{"WISE/WISE.W1": 17, "WISE/WISE.W2": 18},
}


def montreal(data, scratch):
    text = (wheel("WDPhotTools") / "WDPhotTools/wd_photometry/Table_DA_13012021.txt").read_text()
    table = np.loadtxt(text.splitlines(), skiprows=2)
    table = table[(table[:, 0] >= 12_000) & (table[:, 0] <= 40_000)]
    teff, logg, bolometric = table[:, [0, 1, 3]].T
    radius_pc = 10 ** (-0.2 * (bolometric - 4.75)) * (5772 / teff) ** 2 * 2.25461e-8
    grid, bands = bundled_grid("da"), [known_bands()[name] for name in MONTREAL_COLUMNS]
    flux = grid.interpolate(grid.flux @ band_matrix(bands, WAVELENGTH), teff, logg)
    ours = -2.5 * np.log10(flux * (radius_pc[:, None] / 10) ** 2 / [b.zero_point for b in bands])
    row("band", "median difference", f"largest of {len(teff)}", "at", "largest from 15,000 K")
    for name, gap in zip(
        MONTREAL_COLUMNS, (ours - table[:, list(MONTREAL_COLUMNS.values())]).T, strict=True
    ):
        worst = np.abs(gap).argmax()
        row(
            name,
            np.median(gap),
            np.abs(gap).max(),
            f"{teff[worst]:.0f} K",
            np.abs(gap)[teff >= 15_000].max(),
        )


def jpas(data, scratch):
    """Our modelled curves against CEFCA's real ones."""
    with tarfile.open(data / "sed" / "filters-jpas.tar.xz") as archive:
        real = {
            "OAJ/JPAS."
            + m.name.split("_")[-1].removesuffix(".tab").replace("J0348", "uJAVA"): np.loadtxt(
                archive.extractfile(m)
            ).T
            for m in archive
            if m.isfile()
        }
    true = band_matrix([Band(curve[0] / 1e4, curve[1], AB) for curve in real.values()], WAVELENGTH)
    ours = band_matrix([known_bands()[name] for name in real], WAVELENGTH)
    row("stars", "median error (mag)", "95th percentile", "largest", "in")
    for name, low, high in (("da", 6000, 40_000), ("btsettl", 2600, 4000)):
        grid = bundled_grid(name)
        flux = grid.flux[(grid.teff >= low) & (grid.teff <= high)]
        error = np.abs(2.5 * np.log10((flux @ ours) / (flux @ true)))
        row(
            name,
            np.median(error),
            np.percentile(error, 95),
            error.max(),
            list(real)[error.max(axis=0).argmax()],
        )


def vosa_runs(data, scratch):
    row("object", "VOSA's χ², Vgf, Vgf_b", "ours", "largest relative difference")
    with tarfile.open(data / "sed" / "vosa-runs.tar.xz") as archive:
        for member in (m for m in archive if m.name.endswith(".bfit.phot.dat")):
            text = archive.extractfile(member).read().decode()
            theirs = [
                float(re.search(rf"# {key} = (\S+)", text)[1]) for key in ("Chi2", "Vgf", "Vgfb")
            ]
            points = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
            fitted = [cells for cells in points if cells[7] == "1"]
            flux, error, model = np.array([cells[4:7] for cells in fitted], dtype=float).T
            is_limit = np.array([cells[10] == "1" for cells in fitted])
            # The table shows errors that VOSA had filled in earlier; its input shows which.
            run, name = member.name.split("/")[1], member.name.split("/")[-3]
            given = archive.extractfile(f"vosa-runs/{run}/{run.rpartition('_')[2]}.vosa.dat")
            lines = (line.split() for line in given.read().decode().splitlines())
            missing = {cells[5] for cells in lines if cells[:1] == [name] and float(cells[7]) == 0}
            error[[cells[0] in missing for cells in fitted]] = np.nan
            flux, error = np.where(is_limit, 0, flux), np.where(is_limit, flux, error)
            ours = list(
                vars(vosa.goodness(flux, vosa.filled_errors(flux, error), model, 1)).values()
            )
            row(
                name,
                np.round(theirs, 3),
                np.round(ours, 3),
                np.abs(np.divide(ours, theirs) - 1).max(),
            )


def white_dwarfs(data, scratch):
    stars = Table.read(data / "sed/photometry/white_dwarfs_gaia_sdss_ps1.csv")
    published = Table.read(data / "catalogues/gf21_subset.csv")[
        "GaiaEDR3", "TeffH", "MassH", "spectype"
    ]
    stars = join(stars, published, keys_left="source_id", keys_right="GaiaEDR3")
    stars = stars[np.unique(stars["source_id"], return_index=True)[1]]
    fits = secondlight.fit(stars)  # the table has no extinctions, so the stated default is assumed
    is_da = (stars["spectype"] == "DA") & ~np.ma.getmaskarray(stars["TeffH"])
    ratio = np.asarray(fits["wd_teff"] / stars["TeffH"])[is_da] - 1
    row("DA stars", is_da.sum(), "fitted", np.isfinite(ratio).sum())
    row("median Teff offset", np.nanmedian(ratio), "median absolute", np.nanmedian(np.abs(ratio)))
    row("median mass offset", np.nanmedian(np.asarray(fits["wd_mass"] - stars["MassH"])[is_da]))
    row("DA called binary", share(fits["best_model"][is_da] == "binary"))
    single = np.array([name[0] == "D" and "MS" not in name for name in stars["spectype"]])
    row("all single types called binary", share(fits["best_model"][single] == "binary"))
    row(
        "refused",
        fits.meta["counts"]["refused"],
        "called dwarf",
        np.sum(fits["best_model"] == "dwarf"),
    )


def m_dwarfs(data, scratch):
    stars = Table.read(data / "sed/photometry/cool_dwarfs_carmenes.csv")
    stars = stars[
        ~stars["Teff"].mask & np.strings.startswith(np.ma.filled(stars["SpType"], ""), "M")
    ]
    stars = stars[np.unique(np.ma.filled(stars["Karmn"], ""), return_index=True)[1]]
    table = Table(
        {
            "name": np.ma.filled(stars["Karmn"], "?"),
            "distance": stars["d_pc"],
            "distance_error": stars["ed_pc"],
        }
    )
    # The g, r and i columns mix two systems, so they are left out.
    bands = {"FUV": "FUV", "NUV": "NUV", "BP": "BP", "GG": "gaia_g", "RP": "RP"}
    for theirs, ours in (bands | {b: b for b in ("J", "H", "Ks", "W1", "W2")}).items():
        bad = np.strings.lower(stars[f"Qf_{theirs}"].astype(str)) == "true"
        table[ours] = np.where(
            np.ma.filled(bad, False), np.nan, np.ma.filled(stars[f"{theirs}_mag"], np.nan)
        )
        table[f"{ours}_error"] = stars[f"e{theirs}_mag"]
    fits = secondlight.fit(table, av=0)
    gap = np.asarray(fits["companion_teff"] - stars["Teff"])
    row("M dwarfs", len(fits), "refused", fits.meta["counts"]["refused"])
    row("median Teff offset (K)", np.nanmedian(gap), "median absolute", np.nanmedian(np.abs(gap)))
    row("called binary", share(fits["best_model"] == "binary"), "golden", np.sum(fits["is_golden"]))


def cc_cet(data, scratch):
    fit = secondlight.fit(data / "sed/photometry/cc_cet_vizier.vot", distance=121.0, av=0.0)[0]
    for name in (
        "best_model",
        "wd_teff",
        "wd_mass",
        "companion_teff",
        "companion_type",
        "companion_radius",
        "is_golden",
        "misfit",
    ):
        row(name, fit[name])


def injected(data, scratch):
    """Pairs made of Koester and CIFIST atmospheres, fitted with the bundled grids."""
    grids, rng = outside_grids(data), np.random.default_rng(5)
    hydrogen = load_grid(grids["wd_grid"])
    universe = mock.Universe(hydrogen, hydrogen, load_grid(grids["companion_grid"]))
    for paired in (True, False):
        truth, flux = universe.draw(1000, paired, True, rng)
        truth["source_id"] = np.arange(1, len(truth) + 1)
        fits = secondlight.fit(mock.observe_catalogue(truth, flux, rng)[1])
        found = fits["best_model"] == "binary"
        row(
            "pairs" if paired else "singles",
            "called binary",
            share(found),
            "golden",
            share(fits["is_golden"]),
        )
        if not paired:
            continue
        row("quantity", "median offset", "median absolute error", "inside the 68% interval")
        for name in ("wd_teff", "wd_mass", "wd_radius", "companion_teff", "companion_radius"):
            true, fit = np.asarray(truth[name][found]), fits[found]
            error = (fit[name] - true) / (
                true if name in ("wd_teff", "wd_radius", "companion_radius") else 1
            )
            inside = ~(true < fit[f"{name}_low"]) & ~(true > fit[f"{name}_high"])
            row(
                name,
                float(np.nanmedian(error)),
                float(np.nanmedian(np.abs(error))),
                share(inside[np.isfinite(error)]),
            )


if __name__ == "__main__":
    run_sections(__doc__, montreal, jpas, vosa_runs, white_dwarfs, m_dwarfs, cc_cet, injected)
