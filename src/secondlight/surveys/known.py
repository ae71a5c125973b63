"""The record of each survey. To add a survey, add its record here."""

from functools import partial

import numpy as np

from secondlight.surveys import flags
from secondlight.surveys.record import VEGA, Catalogue, Passband, Survey


def _linear(below: float, c0: float, c1: float, c2: float, mag: np.ndarray) -> np.ndarray:
    """GALEX undercounts bright stars: m = c₀ + √(c₁ m_catalogue + c₂) (Wall et al. 2019)."""
    return np.where(mag < below, c0 + np.sqrt((c1 * mag + c2).clip(0)), mag)


GALEX = Survey(
    "galex",
    [
        Passband(
            f"GALEX/GALEX.{band}",
            f"speclite:galex-{band.lower()}",
            columns={band: f"e_{band}", f"{band}_mag": f"{band}_magerr"},
            saturates=12.0,  # where the correction turns too steep to trust
            correction=partial(_linear, *terms),
        )
        for band, terms in (
            ("FUV", (15.95, 6.412, 17.63, -192.135)),
            ("NUV", (16.95, 3.778, 24.337, -241.018)),
        )
    ],
    ["galex"],
    Catalogue(2007.0, 3.0, "II/335/galex_ais"),
    {
        "Fafl": ["fuv_artifact"],
        "Nafl": ["nuv_artifact"],
        "Fexf": ["fuv_flags"],
        "Nexf": ["nuv_flags"],
    },
    flags.galex,
    own_tables=["II/312/", "II/335/"],
)
SDSS = Survey(
    "sdss",
    [
        Passband(
            f"SLOAN/SDSS.{band}",
            f"speclite:sdss2010-{band}",
            columns={f"psfMag_{band}": f"psfMagErr_{band}"},
            saturates=saturates,
            usual_error=0.03 if band in "uz" else 0.02,
            correction=partial(np.add, to_ab) if to_ab else None,
        )
        for band, saturates, to_ab in zip(
            "ugriz", (13, 14, 14, 14, 12), (-0.04, 0, 0, 0, 0.02), strict=True
        )
    ],
    ["sdss", "sloan"],
    Catalogue(2004.5, 1.5, "V/147/sdss12", ["ObsDate"]),
    {"mode": [], "Q": []},
    flags.sdss,
    own_tables=["V/139/", "V/147/", "V/154/"],
)
PANSTARRS = Survey(
    "ps1",
    [
        Passband(
            f"PAN-STARRS/PS1.{band}",
            f"speclite:panstarrs-{band}",
            columns={f"{band}MeanPSFMag": f"{band}MeanPSFMagErr"},
            usual_error=0.02,
            saturates=saturates,
        )
        for band, saturates in zip("grizy", (13.5, 13.5, 13.5, 13, 12), strict=True)
    ],
    ["ps1", "panstarrs", "ps"],
    Catalogue(2012.5, 1.5, "II/389/ps1_dr2", ["Epoch", "epochMean"]),
    {"Qual": ["qualityFlag"]},
    flags.panstarrs,
    own_tables=["II/349/", "II/389/"],
)
GAIA = Survey(
    "gaia",
    [  # Zero points of Riello et al. (2021).
        Passband(
            f"GAIA/GAIA3.{short}",
            f"speclite:gaiadr3-{band}",
            zero_point,
            columns={f"phot_{band.lower()}_mean_mag": f"phot_{band.lower()}_mean_mag_error"}
            | {name: f"e_{name}" for name in (f"gaia_{band}", f"gaia_{short}", *others)},
            usual_error=0.01 if band == "G" else 0.03,
        )
        for band, short, zero_point, others in (
            ("G", "G", 3270.3, ()),
            ("BP", "Gbp", 3579.5, ("BP", "Gbp")),
            ("RP", "Grp", 2615.7, ("RP", "Grp")),
        )
    ],
    ["gaia3", "gaia_dr3", "gaia_edr3"],
    own_tables=["I/350/", "I/355/"],
)
DENIS = Survey(
    "denis",
    [
        Passband(f"DENIS/DENIS.{band}", f"splat:denis_{band.lower()}", VEGA)
        for band in ("I", "J", "Ks")
    ],
    ["denis"],
    Catalogue(1998.5, 2.0, "B/denis/denis", ["ObsJD"]),
    {"q_Imag": [], "q_Jmag": [], "q_Kmag": []},
    flags.denis,
)
TWOMASS = Survey(
    "2mass",
    [  # Zero points of Cohen et al. (2003).
        Passband(
            f"2MASS/2MASS.{band}",
            f"speclite:twomass-{band}",
            zero_point,
            columns={
                f"{band[0]}_m": f"{band[0]}_msigcom",
                f"{band[0]}_m_2mass": f"{band[0]}_msig_2mass",
            }
            | {f"{band}_m": f"{band}_msigcom"},
        )
        for band, zero_point in (("J", 1594.0), ("H", 1024.0), ("Ks", 666.8))
    ],
    ["2mass", "tmass", "twomass"],
    Catalogue(1999.3, 2.0, "II/246/out", ["JD", "MeasureJD", "jdate"]),
    {"Qflg": ["Qfl", "ph_qual"], "Cflg": ["Cfl", "cc_flg"]},
    flags.twomass,
    flags.twomass_limits,
    blank_error_is_limit=True,
    own_tables=["II/246/"],
)
WISE = Survey(
    "catwise",
    [  # The AB offsets of Jarrett et al. (2011).
        Passband(
            f"WISE/WISE.{band}",
            f"speclite:wise2010-{band}",
            zero_point,
            columns={
                f"{band}mproPM": f"{band}sigmpro_pm",
                f"{band}mpro": f"{band}sigmpro",
                band: f"e_{band}",
            },
            saturates=saturates,
        )
        for band, zero_point, saturates in zip(
            ("W1", "W2", "W3", "W4"),
            (302.3, 167.7, 30.94, 8.166),
            (8.1, 6.7, 3.8, -0.4),
            strict=True,
        )
    ],
    ["wise", "catwise", "allwise"],
    Catalogue(2015.4, 2.0, "II/365/catwise"),
    {"ccf": ["cc_flags"], "abf": ["ab_flags"], "qph": ["ph_qual"]},
    flags.wise,
    flags.wise_limits,
    blank_error_is_limit=True,
    own_tables=["II/311/", "II/328/", "II/363/", "II/365/"],
)
JOHNSON = Survey(
    "johnson",
    [
        Passband(
            f"Generic/{system}.{band}",
            f"speclite:bessell-{band}",
            VEGA,
            [f"Generic/Bessell.{band}", f"Bessell:{band}", f"{system}:{band}"],
            {name: f"e_{name}" for name in (f"{band}_{system}", f"{band}{system[0]}mag")},
        )
        for system, bands in (("Johnson", "UBV"), ("Cousins", "RI"))
        for band in bands
    ],
)
UKIDSS = Survey(
    "ukidss",
    [
        Passband(
            f"UKIRT/UKIDSS.{band}",
            f"splat:ukidss-{band.lower()}",
            VEGA,
            [f"UKIRT/WFCAM.{band}"],
            saturates=saturates,
        )
        for band, saturates in zip("ZYJHK", (11, 11, 11, 11, 10), strict=True)
    ],
    ["ukidss", "wfcam", "ukirt"],
    Catalogue(2008.5, epoch_columns=["Epoch"]),
    own_tables=["II/319/"],
)
VISTA = Survey(
    "vista",
    [
        Passband(f"Paranal/VISTA.{band}", f"splat:vista_{band.lower()}", VEGA, saturates=11)
        for band in ("Z", "Y", "J", "H", "Ks")
    ],
    ["vista", "vhs", "viking"],
    Catalogue(2013.0),
    own_tables=["II/367/"],
)
MKO = Survey(
    "mko",
    [
        Passband(f"MKO/NSFCam.{band}", f"splat:{band.lower()}_atm_mko", VEGA, [f"MKO/MKO.{band}"])
        for band in "JHK"
    ],
    ["mko"],
)
IRAC = Survey(
    "irac",
    [  # Zero points of Reach et al. (2005).
        Passband(
            f"Spitzer/IRAC.I{channel}",
            f"splat:irac{channel}",
            zero_point,
            [f"Spitzer/IRAC:{microns}", f"IRAC_{microns}", f"IRAC{channel}", f"IRAC_ch{channel}"],
            {name: f"e_{name}" for name in (f"{microns}mag", f"ch{channel}")},
        )
        for channel, microns, zero_point in zip(
            range(1, 5), ("3.6", "4.5", "5.8", "8.0"), (280.9, 179.7, 115.0, 64.13), strict=True
        )
    ],
    ["irac", "spitzer"],
    Catalogue(2007.0, 2.0),
)
SKYMAPPER = Survey(
    "skymapper",
    [
        Passband(
            f"SkyMapper/SkyMapper.{band}",
            f"splat:skymapper-{band}",
            columns={f"{band}_psf": f"e_{band}_psf"},
            saturates=9.5,
        )
        for band in "uvgriz"
    ],
    ["skymapper", "smss"],
    Catalogue(2017.0),
    {f"{band}_flags": [] for band in "uvgriz"},
    flags.skymapper,
    own_tables=["II/358/", "II/379/"],
)
DECAM = Survey(
    "decam",
    [Passband(f"CTIO/DECam.{band}", f"speclite:decam2014-{band}") for band in "ugrizY"],
    ["decam", "des"],
    Catalogue(2016.0),
)
LSST = Survey(
    "lsst",
    [Passband(f"LSST/LSST.{band}", f"speclite:lsst2023-{band}") for band in "ugrizy"],
    ["lsst", "rubin"],
    Catalogue(2026.0, 1.0),
)
EUCLID = Survey(
    "euclid",
    [
        Passband("Euclid/VIS.vis", "speclite:Euclid-VIS"),
        *(Passband(f"Euclid/NISP.{band}", f"speclite:Euclid-{band}") for band in "YJH"),
    ],
    ["euclid", "nisp"],
    Catalogue(2024.5, 1.0),
)
# No package has these curves, so they are modelled from their centres and widths.
JPAS = Survey(
    "jpas",
    [
        Passband(f"OAJ/JPAS.{band}", f"shape:{shape}", aliases=["OAJ/JPAS.u"] * (band == "uJPAS"))
        for band, shape in {
            "uJAVA": "353,47,5",
            "J0378": "379,15.5,0.5",
            **{f"J0{centre}": f"{centre + 0.5},14.5,0.5" for centre in range(390, 920, 10)},
            "J1007": "945,64,6",
            "uJPAS": "370,58,4",
            "gSDSS": "478,144,3",
            "rSDSS": "626,151,3",
            "iSDSS": "760,135,3",
        }.items()
    ],
    ["jpas"],
)

SURVEYS = {
    survey.name: survey
    for survey in (
        *(GALEX, SDSS, PANSTARRS, GAIA, DENIS, TWOMASS, WISE, JOHNSON, UKIDSS, VISTA, MKO, IRAC),
        *(SKYMAPPER, DECAM, LSST, EUCLID, JPAS),
    )
}
# For each SVO id: its survey, its place there, and its record.
PASSBANDS = {
    band.id: (survey, place, band)
    for survey in SURVEYS.values()
    for place, band in enumerate(survey.bands)
}
