"""Simulated white dwarfs, alone and with companions, as Gaia and other surveys would see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.table import Table, vstack

from secondlight.gaia.cuts import corrected_excess, is_below_colour_cut
from secondlight.gaia.instrument import TO_SI, coefficients_of, line_spread, usual_errors
from secondlight.gaia.instrument import WAVELENGTH as XP_WAVELENGTH
from secondlight.gaia.xp import DR3, Xp
from secondlight.sed.grids import WAVELENGTH, Grid
from secondlight.sed.masses import SOLAR_LOGG, SOLAR_RADIUS_PC, cooling_tracks
from secondlight.spectra.bands import band_matrix, is_red
from secondlight.spectra.extinction import transmission
from secondlight.spectra.spectral_types import dwarf_property
from secondlight.surveys.curves import known_bands
from secondlight.surveys.known import PASSBANDS

GAIA_BANDS = ["GAIA/GAIA3.G", "GAIA/GAIA3.Gbp", "GAIA/GAIA3.Grp"]
# The magnitude at which each band's error reaches 20%.
DEPTHS = {
    **dict.fromkeys(GAIA_BANDS, 21.0),
    **{"GALEX/GALEX.FUV": 20.0, "GALEX/GALEX.NUV": 20.8},
    **{
        f"PAN-STARRS/PS1.{b}": depth
        for b, depth in zip("grizy", (23.3, 23.2, 23.1, 22.3, 21.3), strict=True)
    },
    **{"2MASS/2MASS.J": 16.9, "2MASS/2MASS.H": 16.1, "2MASS/2MASS.Ks": 15.3},
    **{"WISE/WISE.W1": 18.2, "WISE/WISE.W2": 17.3},
}
# Round values for a sample like the paper's. None was fitted.
HELIUM_SHARE = 0.2
FAINTEST_G, AV_PER_PC = 18.5, 0.0005
FIRST_ID = 9 * 10**18  # beyond every real source id, so that a mock is never mistaken for a star


@dataclass(frozen=True)
class Universe:
    """The atmospheres that simulated stars are made of."""

    hydrogen: Grid
    helium: Grid
    dwarfs: Grid

    @cached_property
    def _views(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrix onto XP's samples and then the bands, and each column's wavelength."""
        bands = [known_bands()[name] for name in DEPTHS]
        matrix = np.hstack([TO_SI * line_spread(WAVELENGTH), band_matrix(bands, WAVELENGTH)])
        return matrix, np.append(XP_WAVELENGTH, [band.pivot for band in bands])

    def _light(
        self, grid: Grid, teff: np.ndarray, logg: np.ndarray, radius: np.ndarray
    ) -> np.ndarray:
        return (
            grid.interpolate(grid.flux @ self._views[0], teff, logg)
            * (radius[:, None] * SOLAR_RADIUS_PC) ** 2
        )

    def place(self, stars: Table, rng: np.random.Generator) -> tuple[Table, np.ndarray]:
        """Put each system at the distance where it has its `g_mag` before extinction.

        Returns the table with what follows from that, and the flux that arrives.
        """
        stars = stars.copy()
        teff, mass, cool = (
            np.asarray(stars[name]) for name in ("wd_teff", "wd_mass", "companion_teff")
        )
        stars["wd_radius"] = radius = cooling_tracks().radius(teff, mass)
        # Light white dwarfs are never very hot; those get the mass of the nearest track that is.
        on_tracks = cooling_tracks().mass_and_age(teff, radius * 0.997)[0]
        stars["wd_mass"] = mass = np.where(np.abs(on_tracks - mass) < 0.02, mass, on_tracks).clip(
            0.2, 1.3
        )
        logg = SOLAR_LOGG + np.log10(mass / radius**2)
        flux = np.empty((len(stars), len(self._views[1])))
        for grid, rows in ((self.hydrogen, ~stars["is_helium"]), (self.helium, stars["is_helium"])):
            flux[rows] = self._light(grid, teff[rows], logg[rows], radius[rows])
        paired = np.isfinite(cool)
        stars["companion_radius"] = dwarf_property("radius", cool) * 10 ** rng.normal(
            0, 0.06, len(stars)
        )
        companion = np.zeros_like(flux)
        companion[paired] = self._light(
            self.dwarfs,
            cool[paired],
            np.full(paired.sum(), 5.0),
            np.asarray(stars["companion_radius"])[paired],
        )
        flux += companion
        red = np.flatnonzero(is_red(XP_WAVELENGTH))
        stars["companion_fraction"] = companion[:, red].sum(axis=1) / flux[:, red].sum(axis=1)
        stars["distance"] = distance = 10 ** (
            (np.asarray(stars["g_mag"]) - _magnitudes(flux)[:, 0]) / 5
        )
        stars["av"] = av = AV_PER_PC * distance.clip(max=1000) * rng.lognormal(0, 0.5, len(stars))
        return stars, flux / distance[:, None] ** 2 * transmission(self._views[1], av)

    def draw(
        self, count: int, paired: bool, colour_cut: bool, rng: np.random.Generator
    ) -> tuple[Table, np.ndarray]:
        """A magnitude-limited sample of singles, or of pairs like the paper's golden sample."""
        tables: list[Table] = []
        fluxes = []
        while sum(len(table) for table in tables) < count:
            n = 2 * count + 50 if paired else count + count // 4
            stars, flux = self.place(self._stars(n, paired, rng), rng)
            g, bp, rp = _magnitudes(flux)[:, :3].T
            kept = is_below_colour_cut(g, 1000 / stars["distance"], bp - rp) | (not colour_cut)
            tables.append(stars[kept])
            fluxes.append(flux[kept])
        return vstack(tables)[:count], np.vstack(fluxes)[:count]

    def _stars(self, count: int, paired: bool, rng: np.random.Generator) -> Table:
        """Of the companions, 7% are brown dwarfs. Counts rise with magnitude as 10^(0.45 G)."""
        teff = np.exp(rng.normal(np.log(15_000 if paired else 11_000), 0.45, count))
        is_brown = rng.random(count) < 0.07
        cool = np.where(is_brown, rng.uniform(2000, 2250, count), rng.normal(2800, 220, count))
        cool = cool.clip(self.dwarfs.teff.min(), self.dwarfs.teff.max())
        coolest = max(5000, self.hydrogen.teff.min())
        hottest = min(80_000, self.hydrogen.teff.max())
        has_helium_model = (teff > self.helium.teff.min()) & (teff < self.helium.teff.max())
        return Table(
            {
                "wd_teff": teff.clip(coolest, hottest),
                "wd_mass": rng.normal(0.41 if paired else 0.61, 0.12, count).clip(0.25, 1.2),
                "is_helium": (rng.random(count) < HELIUM_SHARE) & has_helium_model,
                "companion_teff": cool if paired else np.full(count, np.nan),
                "g_mag": (FAINTEST_G + np.log10(rng.random(count)) / 0.45).clip(12),
            }
        )


def _magnitudes(flux: np.ndarray) -> np.ndarray:
    return -2.5 * np.log10(
        flux[:, len(XP_WAVELENGTH) :] / [known_bands()[name].zero_point for name in DEPTHS]
    )


def as_catalogued(band: str, mag: np.ndarray) -> np.ndarray:
    """With the fault that the survey's correction takes out again."""
    correction = PASSBANDS[band][2].correction
    catalogued = np.linspace(11, 30, 1901)
    return np.interp(mag, correction(catalogued), catalogued) if correction else mag


def observe_xp(source_id: np.ndarray, flux: np.ndarray, rng: np.random.Generator) -> Xp:
    """With the noise of a median DR3 source, and a calibration error that is worst at the ends."""
    position = np.linspace(-1, 1, len(XP_WAVELENGTH))
    waves = np.polynomial.chebyshev.chebvander(position, 8).T * (0.003 + 0.012 * position**8)
    clean = coefficients_of(
        flux[:, : len(position)] * (1 + rng.normal(size=(len(flux), len(waves))) @ waves)
    )
    errors = usual_errors(clean) * rng.lognormal(0, 0.2, (len(flux), 1))
    values = clean + errors * rng.normal(size=clean.shape)
    return Xp(source_id, np.full(len(flux), "ok", object), DR3, values, errors.astype(np.float32))


def observe_catalogue(
    truth: Table, flux: np.ndarray, rng: np.random.Generator
) -> tuple[Table, Table]:
    """A catalogue under the Gaia archive's column names, and photometry with a column per band."""
    count, true_mags = len(truth), _magnitudes(flux)
    # 0.217 mag is 20%. The growth with magnitude, here and in the parallaxes, is a round value.
    errors = np.hypot(0.012, 0.217 * 10 ** (0.3 * (true_mags - list(DEPTHS.values()))))
    mags = np.where(errors < 0.3, true_mags + errors * rng.normal(size=errors.shape), np.nan)
    g, bp, rp = mags[:, :3].T
    parallax_error = np.hypot(0.02, 0.07 * 10 ** (0.28 * (true_mags[:, 0] - 17)))
    parallax = rng.normal(1000 / truth["distance"], parallax_error)
    av = truth["av"] * rng.lognormal(0, 0.2, count)
    catalogue = Table(
        {
            "source_id": truth["source_id"],
            "ra": rng.uniform(0, 360, count),
            "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, count))),
            **{"parallax": parallax, "parallax_error": parallax_error, "av": av},
            **{"phot_g_mean_mag": g, "phot_bp_mean_mag": bp, "phot_rp_mean_mag": rp},
            "visibility_periods_used": rng.poisson(22, count),
            **{f"phot_{band}_n_obs": rng.poisson(38, count) for band in ("bp", "rp")},
            "phot_bp_rp_excess_factor": rng.normal(-corrected_excess(0 * g, bp - rp), 0.008),
        }
    )
    photometry = catalogue["source_id", "parallax", "parallax_error", "av"]
    for n, band in enumerate(DEPTHS):
        photometry[band] = as_catalogued(band, mags[:, n]).round(4)
        photometry[f"{band}_error"] = np.where(errors[:, n] < 0.3, errors[:, n].round(4), np.nan)
    return catalogue, photometry
