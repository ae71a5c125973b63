"""Files saved under each released format must open for ever. Never regenerate these."""

from pathlib import Path

import numpy as np
import pytest

import secondlight
from secondlight.ultracool.methods import load_model

SAVED = Path(__file__).parent / "saved"


def test_a_format_1_mixture_keeps_its_stars_and_its_magnitudes(binary_file, single_file):
    path = SAVED / "format1-mixture.npz"
    stored, model = np.load(path), load_model(path)[1]
    assert model.library.files[model.library.kinds == "single"].tolist() == [
        *stored["singles.files"]
    ]
    np.testing.assert_array_equal(model.relations[-1].zero, stored["relation.zero"])
    result = secondlight.classify([binary_file, single_file], model=path)
    assert result["is_candidate"].tolist() == [True, False]


@pytest.mark.parametrize(("method", "score"), [("templates", 1.281), ("forest", 0.9)])
def test_format_1_models(binary_file, method, score):
    (row,) = secondlight.classify(binary_file, model=SAVED / f"format1-{method}.npz")
    assert row["binary_score"] == pytest.approx(score, rel=0.01)


def test_a_format_1_map(mock, truth):
    result = secondlight.scan(mock / "xp.parquet", map=SAVED / "format1-map.npz", map_only=True)
    assert result["is_candidate"].sum() > 30
    assert (truth["label"][result["is_candidate"]] == "binary").mean() > 0.8
