"""Retrain the bundled detector.

    python tools/build_detector.py [ASTROMETRY]

With a table of parallaxes and J magnitudes by SPLAT `source_key`, the relation between a spectrum
and its absolute magnitude is fitted again. Only that relation is kept, not the table.
"""

import sys

import numpy as np
from astropy.table import Table, join
from wheels import DATA

from secondlight.ultracool.astrometry import Astrometry
from secondlight.ultracool.library import bundled_singles, bundled_sources
from secondlight.ultracool.methods import Method, save_model


def main(astrometry=None):
    singles = bundled_singles()
    if astrometry:
        table = Astrometry.read(
            join(bundled_sources()["file", "source_key"], Table.read(astrometry)),
            singles.files.tolist(),
        )
        rows = table.match(singles.files, [{}] * len(singles))
        singles = singles.with_magnitudes(*table.magnitudes(rows, singles.types))
    save_model(Method("mixture").fit(singles, np.random.default_rng(0)), DATA / "mixture.npz")


if __name__ == "__main__":
    main(*sys.argv[1:])
