"""What the columns of `classify` mean."""

from secondlight.core.output import Legend

PARTS = ("primary", "secondary")
ESTIMATES = {
    "j_flux_ratio": ("", "Secondary over primary in 2MASS J"),
    "delta_j": ("mag", "Secondary minus primary in 2MASS J"),
    "delta_h": ("mag", "Secondary minus primary in 2MASS H"),
    "delta_ks": ("mag", "Secondary minus primary in 2MASS Ks"),
    **{f"{part}_teff": ("K", f"The {part}'s temperature") for part in PARTS},
    **{f"{part}_mass": ("solMass", f"The {part}'s mass at the given age") for part in PARTS},
}
LEGEND: Legend = {
    "file": ("", "The path, with [label] if it holds several; or the name of combined repeats"),
    "name": ("", "The object's name"),
    "ra": ("deg", "Right ascension, from the astrometry or else from the file"),
    "dec": ("deg", "Declination, from the astrometry or else from the file"),
    "status": ("", "ok, or why the object was not scored"),
    "snr": ("", "Median S/N per 3.7 nm bin at 1.2-1.35 um"),
    "spectral_type": ("", "Type of the combined light, against the standards"),
    "verdict": ("", "single, binary, young, subdwarf or peculiar"),
    "binary_score": ("", "Higher means more likely a binary"),
    "is_candidate": ("", "Whether the score passes the threshold"),
    "false_alarm": ("", "Share of similar real singles that score as high"),
    "p_binary": ("", "Probability of a binary under the stated prior"),
    **{f"{part}_type": ("", f"The {part}'s type, if this is a pair") for part in PARTS},
    **{f"{part}_type_{end}": ("", "68% interval") for part in PARTS for end in ("early", "late")},
    **{name: (unit, f"{about}, if this is a pair") for name, (unit, about) in ESTIMATES.items()},
    **{
        f"{n}_{end}": (ESTIMATES[n][0], "68% interval")
        for n in ESTIMATES
        for end in ("low", "high")
    },
    "ruled_out": ("", "Companion types that are absent, and that would have shown"),
    "j_excess": ("mag", "How much brighter than a single star with this spectrum"),
    "is_overluminous": ("", "Too bright for one field dwarf: a pair, or else young"),
    "misfit": ("", "Squared distance per axis from the best hypothesis"),
    "blur": ("um", "Extra FWHM found in the spectrum, beyond the library's"),
    "bad_pixels": ("", "Hot or dead pixels that were found and left out"),
    "repeats": ("", "Spectra of this object"),
    "repeats_flagged": ("", "Those of them that are candidates on their own"),
    "repeats_agree": ("", "Whether they agree in type and verdict: yes or no"),
    "astrometry": ("", "ok, or why no parallax was used"),
    "astrometry_row": ("", "The row of the astrometry table that was matched"),
    "method": ("", "The method that scored it"),
}
