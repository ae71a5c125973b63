"""Train the screen that spares ordinary stars the full test.

    python tools/fit_screen.py FIELD_STARS

FIELD_STARS has real DR3 coefficients with errors. Those with an even `source_id >> 35` are mixed,
reddened and given hot companions, and the full test labels the results. The others are left for
`benchmarks/bulk.py`. Only the network is kept. Run it again after any change to the engine.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from wheels import DATA

from secondlight.core import store
from secondlight.gaia.files import Piece, read_piece
from secondlight.gaia.instrument import WAVELENGTH, usual_errors
from secondlight.gaia.xp import DR3, Xp
from secondlight.sed.grids import bundled_grid
from secondlight.spectra.extinction import transmission
from secondlight.twobody.hypotheses import BINARY
from secondlight.whitedwarf import screen
from secondlight.whitedwarf.binning import BINNING, CENTRES, binning_matrix
from secondlight.whitedwarf.mock import Universe
from secondlight.whitedwarf.scanner import Scanner

BATCHES, BATCH = 260, 1000
NO_HINT = 0.2  # the p_binary under which the full test is not needed
LOST = 0.005  # the share of the test's candidates, among unseen examples, that the threshold loses


def is_for_training(source_id):
    return (source_id >> 35) % 2 == 0


def examples(stars, seed):
    """Spectra, and which of them are white dwarfs, which must be tested whatever they look like."""
    rng, matrix = np.random.default_rng(seed), binning_matrix(DR3)
    real = stars.values @ matrix
    real /= real.mean(axis=1, keepdims=True)
    by_colour = real[np.argsort(real[:, 5] / real[:, 25])]
    one = rng.integers(len(real), size=BATCH)
    other, third = ((one + rng.integers(-60, 60, BATCH)).clip(0, len(real) - 1) for _ in range(2))
    flux = by_colour[one] + rng.normal(0, 0.5, (BATCH, 1)) * (by_colour[other] - by_colour[third])
    flux *= transmission(CENTRES, rng.exponential(0.5, BATCH) * (rng.random(BATCH) < 0.5))
    flux /= flux.mean(axis=1, keepdims=True)

    universe = Universe(*map(bundled_grid, ("da", "db", "dwarfs")))
    drawn = [universe.draw(BATCH // 2, paired, False, rng)[1] for paired in (False, True)]
    hot = rng.permutation(np.vstack(drawn))[:, : len(WAVELENGTH)] @ BINNING
    blackbody = CENTRES**-5 / np.expm1(14_388 / CENTRES / rng.uniform(3000, 7000, (BATCH, 1)))
    hot = np.where(rng.random((BATCH, 1)) < 0.15, blackbody, hot)
    hot /= hot.mean(axis=1, keepdims=True)
    kind = rng.choice(["star", "blend", "white dwarf"], BATCH, p=[0.55, 0.3, 0.15])
    share = np.select([kind == "blend", kind == "star"], [10 ** rng.uniform(-2.7, 0, BATCH), 0], 1)
    flux += share[:, None] * (hot - flux)

    # From G = 12 to 20.5, with the errors of a real star or of a median one.
    values = (flux * 10 ** rng.uniform(-18.8, -15.4, (BATCH, 1))) @ np.linalg.pinv(matrix)
    errors = usual_errors(values) * rng.lognormal(0, 0.4, (BATCH, 1))
    like = rng.integers(len(stars), size=BATCH)
    scale = (values @ matrix).mean(axis=1) / (stars.values[like] @ matrix).mean(axis=1)
    errors = np.where(rng.random((BATCH, 1)) < 0.5, stars.errors[like] * scale[:, None], errors)
    # A real spectrum holds its own noise already.
    noise = np.where(kind == "white dwarf", 1, rng.random(BATCH))[:, None]
    values += noise * errors * rng.normal(size=values.shape)
    xp = Xp(np.arange(BATCH), np.full(BATCH, "ok", object), DR3, values, errors)
    return xp, kind == "white dwarf"


def labelled(stars, seed):
    xp, is_white_dwarf = examples(stars, seed)
    # Correlations, which the screen does not read, change what the test makes of the errors.
    stretch = np.random.default_rng(seed).lognormal(0, 0.1, (BATCH, 1))
    (outcome,) = Scanner().outcomes(replace(xp, errors=xp.errors * stretch).cut_at(10))
    solutions, rows = outcome.solutions, outcome.rows
    p_binary = solutions.probabilities @ solutions.of_model(BINARY)
    return screen.features(xp)[0][rows], p_binary, is_white_dwarf[rows]


def main(path):
    (stars,) = read_piece(Piece(Path(path)))
    stars = stars[is_for_training(stars.source_id) & (stars.status == "ok")]
    parts = Parallel(-1)(delayed(labelled)(stars, seed) for seed in range(1000, 1000 + BATCHES))
    values, p_binary, is_white_dwarf = map(np.concatenate, zip(*parts, strict=True))
    is_plain, is_candidate = ~is_white_dwarf & ~(p_binary > NO_HINT), p_binary > 0.5
    seen = np.arange(len(values)) < 0.85 * len(values)
    whitening = PCA(whiten=True).fit(values[seen & is_plain])
    model = MLPClassifier((96, 96, 48), alpha=0.02, batch_size=400, random_state=0)
    inputs = whitening.transform(values[seen]).astype("f4")
    for rate in np.geomspace(3e-3, 1e-4, 6):
        model.set_params(learning_rate_init=rate, max_iter=8, warm_start=True)
        model.fit(inputs, is_plain[seen])

    axes = whitening.components_.T / np.sqrt(whitening.explained_variance_)
    weights, offsets = [axes @ model.coefs_[0], *model.coefs_[1:]], list(model.intercepts_)
    offsets[0] = offsets[0] - whitening.mean_ @ weights[0]
    network = {f"w{n}": w.astype("f4") for n, w in enumerate(weights)} | {"layers": len(weights)}
    network |= {f"b{n}": b.astype("f4") for n, b in enumerate(offsets)}
    network["lowest"], network["highest"] = np.quantile(values[is_plain], [1e-4, 1 - 1e-4], axis=0)
    network["threshold"] = np.quantile(
        screen.log_odds(values[~seen & is_candidate], network), 1 - LOST
    )
    store.save(DATA / "screen.npz", "table", network)


if __name__ == "__main__":
    main(*sys.argv[1:])
