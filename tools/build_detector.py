"""Retrain the bundled detector.

    python tools/build_detector.py [ASTROMETRY]

With a table of parallaxes and J magnitudes by SPLAT `source_key`, the relation between a spectrum
and its absolute magnitude is fitted again. Only that relation is kept, not the table.
"""

import sys
from dataclasses import replace

import numpy as np
from wheels import DATA

from secondlight.ultracool.library import bundled_singles
from secondlight.ultracool.methods import Method
from secondlight.workflows.training import with_astrometry


def main(astrometry=None):
    singles, method = bundled_singles(), Method()
    singles = replace(singles, sample=with_astrometry(singles, astrometry))
    method.save(method.fit(singles, np.random.default_rng(0)), DATA / "mixture.npz")


if __name__ == "__main__":
    main(*sys.argv[1:])
