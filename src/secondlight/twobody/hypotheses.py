"""The hypotheses that `scan` and `fit` both weigh. A new atmosphere or rival is one more line."""

from dataclasses import replace
from functools import lru_cache

from secondlight.sed.grids import Grid
from secondlight.twobody.families.cataclysmic import cataclysmic_variables
from secondlight.twobody.families.dust import dust
from secondlight.twobody.families.dwarfs import bright_companions, companions, lone_dwarfs
from secondlight.twobody.families.helium import helium
from secondlight.twobody.families.hot_star import hot_star, obscured, subdwarfs
from secondlight.twobody.families.hydrogen import hydrogen
from secondlight.twobody.families.nebulae import nebulae, symbiotic_stars
from secondlight.twobody.families.quasars import quasars
from secondlight.twobody.families.stars import ordinary_stars
from secondlight.twobody.families.unusual import unusual
from secondlight.twobody.families.white_dwarf import paired
from secondlight.twobody.family import Hypothesis

PAIR_RATE = 0.03  # about the share of pairs among the paper's labelled white dwarfs
DUST_WAVELENGTH = 2.0  # µm; without a point this red, dust is no rival

WHITE_DWARF, BINARY, DWARF = "white_dwarf", "binary", "dwarf"
DUSTY, HOT_STAR = "white_dwarf_with_dust", "hot_star"


@lru_cache(maxsize=4)
def hypotheses(
    pair_rate: float = PAIR_RATE, wd_grid: Grid | None = None, companion_grid: Grid | None = None
) -> tuple[Hypothesis, ...]:
    """A user's `wd_grid` is then the only atmosphere. The odds are round guesses, not counts."""
    odds, cool = pair_rate / (1 - pair_rate), companions(companion_grid)
    first, hot = hydrogen(wd_grid), hot_star(wd_grid)
    atmospheres = {first: 0.95} if wd_grid else {first: 0.75, helium(): 0.2}
    odd = (
        replace(first, name="unusual white dwarf", scatter=unusual().scatter)
        if wd_grid
        else unusual()
    )
    return (
        *(Hypothesis(WHITE_DWARF, (one,), share, True) for one, share in atmospheres.items()),
        *(
            Hypothesis(BINARY, (paired(one), cool), share * odds, True)
            for one, share in atmospheres.items()
        ),
        Hypothesis(WHITE_DWARF, (odd,), 0.05),
        Hypothesis(DUSTY, (first, dust()), 0.01, needs=DUST_WAVELENGTH),
        Hypothesis(HOT_STAR, (hot,), 0.03),
        Hypothesis(HOT_STAR, (obscured(hot),), 0.005),
        Hypothesis(BINARY, (subdwarfs(hot), bright_companions(companion_grid)), 0.1 * odds),
        Hypothesis(DWARF, (lone_dwarfs(companion_grid),), 0.02),
        Hypothesis("ordinary_star", (ordinary_stars(),), 0.005),
        Hypothesis("cataclysmic_variable", (cataclysmic_variables(),), 0.005),
        Hypothesis("quasar", (quasars(),), 0.003),
        *(Hypothesis("nebula", (nebulae(is_bright),), 0.001) for is_bright in (False, True)),
        Hypothesis("symbiotic_star", (symbiotic_stars(),), 0.001),
    )
