"""What the columns that `scan` and `fit` share mean."""

from secondlight.core.output import Legend

ESTIMATES: Legend = {
    "wd_teff": ("K", "The white dwarf's temperature"),
    "wd_radius": ("solRad", "The white dwarf's radius"),
    "wd_luminosity": ("solLum", "The white dwarf's luminosity"),
    "wd_mass": ("solMass", "The white dwarf's mass, from cooling tracks"),
    "wd_logg": ("", "The white dwarf's log g in cgs, from its mass and radius"),
    "wd_cooling_age": ("Gyr", "Time since it became a white dwarf"),
    "companion_teff": ("K", "The temperature of the companion, or of a lone dwarf"),
    "companion_radius": ("solRad", "The companion's radius"),
    "companion_luminosity": ("solLum", "The companion's luminosity"),
    "companion_mass": ("solMass", "The companion's mass, from its temperature"),
    "companion_fraction": ("", "The companion's share of the 640-1000 nm light"),
}

LEGEND: Legend = {
    "status": ("", "ok, or why the object was refused"),
    "best_model": ("", "white_dwarf, binary, white_dwarf_with_dust, hot_star or dwarf"),
    "looks_like": ("", "The likeliest hypothesis of that model, or the rival that fits better"),
    "binary_score": ("", "Natural log of the Bayes factor of a pair over everything else"),
    "p_binary": ("", "Probability of a pair, at the stated pair rate"),
    "is_candidate": ("", "Whether p_binary is above the lowest probability, by default 0.5"),
    "wd_atmosphere": ("", "hydrogen or helium, whichever is likelier"),
    "p_helium": ("", "Probability of a helium atmosphere"),
    **ESTIMATES,
    **{
        f"{name}_{end}": (unit, "68% interval")
        for name, (unit, _) in ESTIMATES.items()
        for end in ("low", "high")
    },
    "companion_type": ("", "The companion's type, from its temperature"),
    **{f"companion_type_{end}": ("", "68% interval") for end in ("early", "late")},
    "fraction_limit": ("", "For a lone white dwarf, the largest share still allowed (95%)"),
    "dust_teff": ("K", "Blackbody temperature of the dust"),
    "semi_major_axis": ("AU", "From both masses and the period"),
    "misfit": ("", "Reduced chi-squared of the best model, with model error"),
}
