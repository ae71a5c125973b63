"""From the engine's draws to the columns that `scan` and `fit` share."""

from functools import cache

import numpy as np
from astropy.table import Table

from secondlight.core.arrays import LEVELS, even_deviates
from secondlight.sed import masses
from secondlight.sed.grids import WAVELENGTH
from secondlight.spectra.bands import is_red
from secondlight.spectra.spectral_types import dwarf_property, type_names
from secondlight.twobody.family import Family
from secondlight.twobody.hypotheses import BINARY, DUSTY, DWARF, HOT_STAR, WHITE_DWARF
from secondlight.twobody.solutions import Solutions

# The largest χ² that is accepted: so much for each degree of freedom, and so much more. Round
# values, checked on the tuning parts of the samples in `benchmarks/real_stars.py`.
WORST_MISFIT, SPARE_CHI2 = 3.0, 20.0
RIVAL_ALLOWANCE = 3  # a rival's model is only a sketch, and may miss by so many times more
NO_FIT = "no model fits"
DESCRIBED = (WHITE_DWARF, BINARY, DUSTY, HOT_STAR, DWARF)
TWO_BODIES = (BINARY, DUSTY)
FRACTION_DOUBT = 0.1  # how far apart two grids of dwarf atmospheres put the flux ratio
FAINTEST_LIMIT = 0.03  # no tighter limit on a companion's share of the light is claimed
IMPOSSIBLE_OFFSET = 3.0  # σ, of a companion's radius from the dwarf sequence
QUANTITIES = (
    *("wd_teff", "wd_radius", "wd_luminosity", "wd_mass", "wd_logg", "wd_cooling_age"),
    *("companion_teff", "companion_radius", "companion_luminosity", "companion_mass"),
    "companion_fraction",
)


def best_hypotheses(solutions: Solutions, min_probability: float) -> np.ndarray:
    """The likeliest of the likeliest model, which is `binary` exactly for the candidates."""
    models = list(dict.fromkeys(hypothesis.model for hypothesis in solutions.hypotheses))
    members = np.array([solutions.of_model(model) for model in models])
    chances, pair = solutions.probabilities @ members.T, models.index(BINARY)
    # A pair beats every other model if it passes the threshold, and otherwise none.
    chances[:, pair] = np.where(chances[:, pair] > min_probability, 2, -1)
    return solutions.best(members[chances.argmax(axis=1)])


def describe(
    solutions: Solutions, best: np.ndarray, core: masses.Core, refusing: tuple[str, ...]
) -> Table:
    """Medians and 68% intervals. A value or an end that lies off the tracks is left blank."""
    is_pair = solutions.of_model(BINARY)
    models = np.array([hypothesis.model for hypothesis in solutions.hypotheses])
    model, odds = models[best], np.array([h.odds for h in solutions.hypotheses])
    members = model[:, None] == models
    misfit, freedom = _misfit(solutions, best)
    looks_like = np.array([hypothesis.name for hypothesis in solutions.hypotheses])[best]
    worst = (WORST_MISFIT + SPARE_CHI2 / freedom) * np.where(
        np.isin(model, DESCRIBED), 1, RIVAL_ALLOWANCE
    )
    is_rival = ~np.isin(model, DESCRIBED) | np.isin(model, refusing)
    likeness = np.where(model == "ordinary_star", "looks like an ", "looks like a ") + looks_like
    status = np.select([~(misfit <= worst), is_rival], [NO_FIT, likeness], "ok")
    # The Bayes factor is between the means of Z over the pairs and over the rest, by prior odds.
    paired, alone = (
        np.logaddexp.reduce(solutions.log_odds[:, which], axis=1) - np.log(odds[which].sum())
        for which in (is_pair, ~is_pair)
    )
    columns = {
        "status": status,
        "best_model": model,
        "looks_like": np.where(status == NO_FIT, "", looks_like),
        "binary_score": (paired - alone).clip(-50, 1000),
        "p_binary": solutions.probabilities @ is_pair,
        "is_candidate": model == BINARY,
    }

    drawn = draws(solutions, members, core)
    is_helium = drawn["is_helium"].mean(axis=1)
    columns["wd_atmosphere"] = np.select(
        [is_helium > 0.5, is_helium <= 0.5], ["helium", "hydrogen"], ""
    )
    columns["p_helium"] = _p_helium(solutions, members, is_helium)
    for name in QUANTITIES:
        ordered = np.sort(drawn[name], axis=1)
        for suffix, level in LEVELS.items():
            value = ordered[:, int(level * ordered.shape[1])]
            columns[name + suffix] = np.where(np.isfinite(value), value, np.nan)
    for suffix, end in (("", ""), ("_early", "_high"), ("_late", "_low")):
        columns[f"companion_type{suffix}"] = type_names(
            dwarf_property("type", columns[f"companion_teff{end}"])
        )
    offset = masses.radius_offset(columns["companion_teff"], columns["companion_radius"])
    total_mass = columns["wd_mass"] + columns["companion_mass"]
    return Table(
        columns
        | {
            "fraction_limit": np.where(model == WHITE_DWARF, _fraction_limit(solutions), np.nan),
            "dust_teff": np.median(drawn["dust_teff"], axis=1),
            "semi_major_axis": masses.semi_major_axis(total_mass, solutions.around.period),
            "is_extremely_low_mass": np.mean(drawn["wd_mass"] < masses.EXTREMELY_LOW_MASS, axis=1)
            > 0.5,
            "is_brown_dwarf_candidate": columns["companion_teff"] <= masses.BROWN_DWARF_TEFF,
            "companion_radius_impossible": np.abs(offset) > IMPOSSIBLE_OFFSET,
            "misfit": misfit,
        },
        copy=False,
    )


def _misfit(solutions: Solutions, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reduced χ² and its degrees of freedom, without the upper limits that the fit keeps."""
    data, is_kept = solutions.observation, solutions.kept_limits(best)
    chi2 = solutions.picked("chi2", best)
    if is_kept.any():
        misses = data.flux - solutions.picked("light", best).sum(axis=1)
        is_counted = is_kept & ~solutions.picked("is_bad", best)
        theirs = np.divide(misses, data.error, np.zeros_like(misses), where=is_counted) ** 2
        chi2 = (chi2 - theirs.sum(axis=1)).clip(0)
    freedom = ((np.isfinite(data.flux) & ~is_kept).sum(axis=1) - 2).clip(3)
    return chi2 / freedom, freedom


def draws(solutions: Solutions, among: np.ndarray, core: masses.Core) -> dict[str, np.ndarray]:
    """Each quantity by object and draw, from the hypotheses marked, each in its share."""
    shape = solutions.fits[0].draws.shape[:2]
    drawn = {name: np.full(shape, np.nan) for name in (*QUANTITIES, "is_helium", "dust_teff")}
    rng, around = np.random.default_rng([solutions.seed, 1]), solutions.around
    even, normal = even_deviates(shape[1])
    nudges = [rng.permutation(even) - 0.5 for _ in range(2)]
    of_distance, of_fraction, *of_scale = (rng.permutation(normal) for _ in range(4))
    distance = around.distance[:, None] * np.exp(
        np.outer(around.fractional_distance_error, of_distance)
    )
    for n, (rows, places) in _shares(solutions, among).items():
        hypothesis, own = solutions.hypotheses[n], solutions.fits[n].draws[rows, places]
        red = []
        for body, family in enumerate(hypothesis.families if hypothesis.model in DESCRIBED else ()):
            node = own[:, body].astype(int)
            log_size = own[:, 2 + body].astype(float)
            # Between nodes, the light that is seen stays the same as temperature and radius trade:
            # T becomes T × nudge, and R = D √a becomes R / nudge.
            nudge = np.exp(
                nudges[body][places] * family.teff_step[node]
                + of_scale[body][places] * family.teff_doubt
            )
            teff = family.teff[node] * nudge
            radius = np.exp(log_size / 2) / nudge * distance[rows, places] / masses.SOLAR_RADIUS_PC
            red.append(np.exp(log_size) * _red_light(family)[node])
            for name, values in _of_body(
                family, hypothesis.model, body, teff, radius, core
            ).items():
                drawn[name][rows, places] = values
        if hypothesis.model == BINARY:
            drawn["companion_fraction"][rows, places] = 1 / (
                1 + red[0] / red[1] * np.exp(FRACTION_DOUBT * of_fraction[places])
            )
    cool = np.flatnonzero(np.isfinite(drawn["companion_teff"][:, 0]))
    drawn["companion_mass"][cool] = masses.dwarf_mass(
        drawn["companion_teff"][cool], around.age[cool]
    )
    return drawn


def _shares(solutions: Solutions, among: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each hypothesis, the objects and places of the draws that it supplies."""
    log_odds = np.where(among, solutions.log_odds, -np.inf)
    reached = np.cumsum(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)), axis=1)
    count = solutions.fits[0].draws.shape[1]
    ends = np.pad(np.round(count * reached / reached[:, -1:]), [(0, 0), (1, 0)])
    places = np.arange(count)
    return {
        n: np.nonzero((ends[:, n, None] <= places) & (places < ends[:, n + 1, None]))  # type: ignore[misc]
        for n in np.flatnonzero(np.diff(ends).any(axis=0)).tolist()
    }


def _of_body(
    family: Family, model: str, body: int, teff: np.ndarray, radius: np.ndarray, core: masses.Core
) -> dict[str, np.ndarray]:
    if model == DUSTY and body:
        return {"dust_teff": teff}
    star = "companion" if body or model == DWARF else "wd"
    values = {"teff": teff, "radius": radius, "luminosity": masses.luminosity(teff, radius)}
    if star == "wd":
        tracks = masses.cooling_tracks(core, "thin" if family.atmosphere == "helium" else "thick")
        mass, age = tracks.mass_and_age(teff, radius)
        with np.errstate(invalid="ignore"):
            logg = np.where(np.isfinite(mass), masses.SOLAR_LOGG + np.log10(mass / radius**2), mass)
        # A star that is too large for the tracks is younger than any on them.
        values |= {"mass": mass, "logg": logg, "cooling_age": np.where(np.isinf(mass), mass, age)}
    named = {f"{star}_{name}": column for name, column in values.items()}
    return named | (
        {"is_helium": np.array(family.atmosphere == "helium")} if family.atmosphere else {}
    )


def _p_helium(solutions: Solutions, members: np.ndarray, drawn_share: np.ndarray) -> np.ndarray:
    """Exactly, where the draws say that there is an atmosphere to speak of."""
    atmosphere = np.array(
        [hypothesis.families[0].atmosphere for hypothesis in solutions.hypotheses]
    )
    log_odds = np.where(members & (atmosphere != ""), solutions.log_odds, -1e300)
    weights = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    return np.where(
        np.isnan(drawn_share), np.nan, weights @ (atmosphere == "helium") / weights.sum(axis=1)
    )


@cache
def _red_light(family: Family) -> np.ndarray:
    return family.light((is_red(WAVELENGTH) * np.gradient(WAVELENGTH))[:, None])[:, 0]


def _fraction_limit(solutions: Solutions) -> np.ndarray:
    """The 95% limit on a companion's share of the red light, from the likeliest kind of pair.

    Draws are weighted by their share, since the prior alone would favour a limit that is too low.
    """
    best = solutions.best(solutions.of_model(BINARY))
    limit = np.full(len(solutions), np.nan)
    for n in np.unique(best).tolist():
        rows = np.flatnonzero((best == n) & solutions.fits[n].was_tried)
        own, families = solutions.fits[n].draws[rows], solutions.hypotheses[n].families
        hot, cool = (_red_light(f)[own[..., k].astype(int)] for k, f in enumerate(families))
        share = np.sort(1 / (1 + hot / cool * np.exp(own[..., 2] - own[..., 3])), axis=1)
        reached = np.cumsum(share, axis=1)
        limit[rows] = share[
            np.arange(len(rows)), (reached >= 0.95 * reached[:, -1:]).argmax(axis=1)
        ]
    return limit.clip(FAINTEST_LIMIT)
