"""Where labels exist: a classifier that joins the companion test, the map and the spectrum."""

import numpy as np
from astropy.table import Table

from secondlight.core.errors import InputError
from secondlight.core.metrics import folds_by_group
from secondlight.core.progress import track
from secondlight.gaia.xp import Release
from secondlight.som.labelling import POSITIVE, UNKNOWN, NeuronLabels, cross_validated_fraction
from secondlight.whitedwarf.binning import binning_matrix

FOLDS = 10
FEWEST_OF_EACH = 20
LEADING_COEFFICIENTS = 12  # later ones hold little but noise
TEST_COLUMNS = ("binary_score", "companion_fraction", "companion_teff", "wd_teff", "misfit")


def features_of(unit_coefficients: np.ndarray, release: Release, tested: Table) -> np.ndarray:
    """The binned shape, the leading coefficients and the test's results, on like scales."""
    flux = unit_coefficients @ binning_matrix(release)
    shape = np.arcsinh(20 * flux / np.abs(flux).mean(axis=1, keepdims=True))
    leading = [
        unit_coefficients[:, band][:, :LEADING_COEFFICIENTS] for band in release.bands.values()
    ]
    test = np.column_stack(
        [
            np.arcsinh(np.ma.filled(tested[name], np.nan) * (50 if "fraction" in name else 1))
            for name in TEST_COLUMNS
        ]
    )
    return np.hstack([shape, *leading, np.where(np.isnan(test), np.nanmedian(test, axis=0), test)])


def combined_score(
    features: np.ndarray, neurons: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A probability for each source, from models that never saw that source's label."""
    known, total = np.flatnonzero(labels != UNKNOWN), neurons.max() + 1
    is_binary = labels == POSITIVE
    if min(is_binary.sum(), len(known) - is_binary.sum()) < FEWEST_OF_EACH:
        raise InputError(
            f"the combined score needs {FEWEST_OF_EACH} labelled binaries and as many singles"
        )
    fold = np.full(len(labels), -1)
    fold[known] = folds_by_group(known, labels[known], FOLDS, rng)
    score = np.empty(len(labels))
    for k in track([k for k in range(-1, FOLDS) if np.any(fold == k)], "Combining"):
        seen = known[fold[known] != k]
        on_map = NeuronLabels.count(neurons[seen], labels[seen], total).fraction[neurons]
        on_map[seen] = cross_validated_fraction(neurons[seen], labels[seen], total, rng)
        inputs = np.column_stack([features, np.nan_to_num(on_map, nan=is_binary[seen].mean())])
        models = (
            model.fit(inputs[seen], is_binary[seen])
            for model in _models(int(rng.integers(2**31)), len(seen))
        )
        score[fold == k] = np.mean(
            [model.predict_proba(inputs[fold == k])[:, 1] for model in models], axis=0
        )
    return score


def _models(seed: int, size: int) -> list:
    """Their settings were checked on the hot subdwarfs and on the mock."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    smooth = Nystroem(gamma=0.004, n_components=min(400, size), random_state=seed)
    return [
        HistGradientBoostingClassifier(
            learning_rate=0.06,
            max_iter=120,
            max_depth=4,
            max_features=0.3,
            early_stopping=False,
            random_state=seed,
        ),
        make_pipeline(StandardScaler(), smooth, LogisticRegression(C=100, max_iter=2000)),
    ]
