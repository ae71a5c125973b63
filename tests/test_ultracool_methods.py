from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import secondlight
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import BUNDLED
from secondlight.ultracool.blends import PAIR_RANGES, blend, draw_pairs
from secondlight.ultracool.forest import ForestSettings
from secondlight.ultracool.indices import measure_indices
from secondlight.ultracool.library import (
    Library,
    bundled_peculiars,
    bundled_singles,
    bundled_standards,
)
from secondlight.ultracool.magnitudes import absolute_j, at_unit_j
from secondlight.ultracool.methods import Method, apply
from secondlight.ultracool.sample import WAVELENGTH, Sample
from secondlight.ultracool.trees import Trees
from secondlight.ultracool.trials import Experiment


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    summary = secondlight.evaluate(folder, folds=3, blends=1500)
    return folder, {(row["subset"], row["metric"]): row for row in summary}


def stars_on_both_sides(split):
    """Run an experiment on a library that has each star twice, spying on what is trained on."""
    trained_on = []

    class Spy(Method):
        def fit(self, singles, rng):
            trained_on.append(set(singles.stars.astype(str)))
            return super().fit(singles, rng)

    twice = bundled_singles()[np.tile(np.arange(0, 900, 3), 2)]
    trials, _ = Experiment(Spy("indices"), twice, split, blends=400).run(np.random.default_rng(0))
    tested = [trials[trials["fold"] == fold] for fold in range(len(trained_on))]
    assert all(len(part) > 100 for part in tested)
    return sum(
        len(seen & {*t["star"], *t["other_star"]})
        for seen, t in zip(trained_on, tested, strict=True)
    )


def test_no_star_is_on_both_sides_of_a_split():
    assert stars_on_both_sides("by-star") == 0


def test_that_check_catches_the_notebooks_split():
    assert stars_on_both_sides("after-augmenting") > 200


def test_the_notebooks_split_flatters_the_forest():
    method = Method("forest", ForestSettings(majority_vote=True, blends=600, n_estimators=10))
    experiment = Experiment(method, bundled_singles()[::8], "after-augmenting", blends=400)
    trials, _ = experiment.run(np.random.default_rng(0))
    assert trials["is_candidate"][trials["kind"] == "single"].mean() < 0.25


@pytest.mark.parametrize("same", ["pixels", "position"])
def test_one_star_under_two_labels_stops_an_experiment(same):
    singles = bundled_singles()[::4]
    twins = replace(singles, stars=singles.stars + 10**6)
    if same == "pixels":
        twins = replace(twins, sample=twins.sample.knowing(ra=np.nan))
    else:
        twins = replace(twins, sample=twins.sample.degraded(10, np.random.default_rng(0)))
    with pytest.raises(InputError, match="is the training single"):
        Experiment(Method("indices"), Library.join([singles, twins])).run(np.random.default_rng(0))


def test_the_standards_are_not_tested_on(evaluation):
    trials = Table.read(evaluation[0] / "trials.parquet")
    standards = set(bundled_standards().stars.astype(str))
    assert len(standards & set(bundled_singles().stars.astype(str))) > 10
    assert not standards & {*trials["star"].astype(str), *trials["other_star"].astype(str)}


def test_with_parallaxes_the_rate_is_of_nearby_singles_and_blends_are_measured(rng):
    singles = bundled_singles()[::2]
    distance = rng.uniform(5, 40, len(singles))
    is_pair = (distance > 20) & (rng.random(len(singles)) < 0.4)
    measured = absolute_j(singles.types) + rng.normal(0, 0.12, len(singles)) - 0.75 * is_pair
    sample = singles.sample.knowing(absolute_j=measured, absolute_j_error=0.03, distance=distance)
    experiment = Experiment(
        Method(), replace(singles, sample=sample), "by-star", 2, 400, with_parallax=True
    )
    trials, _ = experiment.run(rng)
    flagged = {
        kind: trials["is_candidate"][trials["kind"] == kind].mean() for kind in set(trials["kind"])
    }
    assert flagged["single"] < 0.1 and flagged["distant single"] > 0.3
    assert flagged["blend"] > flagged["blend, parallax withheld"] + 0.15
    by_type = absolute_j(trials["true_secondary"]) - absolute_j(trials["true_primary"])
    assert np.nanstd(trials["true_delta_j"] - by_type) > 0.2


def test_the_libraries_hold_no_excluded_source():
    listed = (Path(__file__).parent.parent / "tools" / "excluded_sources.txt").read_text().split()
    sources = Table.read(BUNDLED / "ultracool_sources.csv")
    training = sources[np.isin(sources["set"], ["singles", "peculiars"])]
    assert training["file"].tolist() == [*bundled_singles().files, *bundled_peculiars().files]
    assert not set(map(str, training["source_key"])) & set(listed)
    assert not set(bundled_singles().stars) & set(bundled_peculiars().stars)


def test_the_detector_keeps_its_false_positive_rate_on_unseen_stars(evaluation):
    folder, summary = evaluation
    assert 0.03 < summary["all", "false-positive rate"]["value"] < 0.07
    for group in ("M6-M9", "L0-L3", "L4-L7", "L8-T4", "T5-T9", "low S/N", "high S/N"):
        assert summary[group, "false-positive rate"]["low"] < 0.05
    assert summary["all", "recall"]["value"] > 0.45
    assert summary["all", "calibration error"]["value"] < 0.07
    for band in ("j", "h", "ks"):
        assert 0.6 < summary["all", f"delta_{band} inside its 68% interval"]["value"] < 0.85
    assert (folder / "maps.png").stat().st_size > 10_000


def test_a_binary_fraction_needs_the_settings_that_scored_the_sample(evaluation, binary_file):
    def fraction(sample, **options):
        return secondlight.binary_fraction(
            sample, limited_by="volume", evaluation=evaluation[0], **options
        )[0]

    loose = secondlight.classify(binary_file.parent, false_positive_rate=0.5)
    with pytest.raises(UsageError, match="rate"):
        fraction(loose)
    assert fraction(loose, false_positive_rate=0.5)["expected_false_alarms"] > 0.3 * len(loose)
    with pytest.raises(UsageError, match="another method"):
        fraction(secondlight.classify(binary_file, method="indices"))


def test_a_binary_fraction_follows_the_count_and_the_limit(evaluation):
    sample = Table({"spectral_type": ["L7", "T2"] * 1000, "snr": [80.0] * 2000})

    def fraction(candidates, limited_by):
        return secondlight.binary_fraction(
            sample, candidates=candidates, limited_by=limited_by, evaluation=evaluation[0]
        )[0]

    volume, magnitude, none = (
        fraction(500, "volume"),
        fraction(500, "magnitude"),
        fraction(60, "volume"),
    )
    false_rate = volume["expected_false_alarms"] / 2000
    assert volume["low"] < (0.25 - false_rate) / (volume["recall"] - false_rate) < volume["high"]
    assert magnitude["binary_fraction"] < volume["binary_fraction"]
    assert (
        none["is_upper_limit"]
        and np.isnan(none["binary_fraction"])
        and none["high"] < volume["low"]
    )


def test_kept_trials_serve_any_false_positive_rate(monkeypatch):
    def false_alarms(rate):
        sample = Table({"spectral_type": ["L2"] * 400, "snr": [80.0] * 400})
        options = {"candidates": 100, "limited_by": "volume", "method": "templates", "seed": 3}
        result = secondlight.binary_fraction(sample, false_positive_rate=rate, **options)
        return result["expected_false_alarms"][0]

    usual = false_alarms(0.05)
    monkeypatch.setattr("secondlight.ultracool.trials.Experiment.run", lambda *_: 1 / 0)
    assert false_alarms(0.05) == usual < 40 < 60 < false_alarms(0.3)


def test_the_population_has_the_papers_shape():
    shares = secondlight.population(later_than_t9="drop")
    share = dict(shares[shares["assumptions"] == "as given"]["group", "share"].iterrows())
    assert share["mid- and late-T pairs"] == pytest.approx(0.49, abs=0.05)
    assert share["B10 or B14 range"] < 0.16


def test_a_blend_is_the_sum_of_two_calibrated_stars(rng):
    singles = bundled_singles()
    primary, secondary = draw_pairs(singles, 50, rng, PAIR_RANGES["b10"])
    assert PAIR_RANGES["b10"].holds(singles.types[primary], singles.types[secondary]).all()
    assert (singles.stars[primary] != singles.stars[secondary]).all()
    bright = at_unit_j(singles.sample.flux) * 10 ** (-0.4 * absolute_j(singles.types))[:, None]
    clean = blend(singles, primary, secondary, np.full(50, np.inf), rng)
    np.testing.assert_allclose(
        at_unit_j(clean.flux), at_unit_j(bright[primary] + bright[secondary]), atol=1e-4
    )
    noisy = blend(singles, primary, secondary, np.full(50, 8.0), rng)
    assert np.median(noisy.snr) == pytest.approx(8, rel=0.05)
    assert np.nanstd((noisy.flux - clean.flux) / noisy.error) == pytest.approx(1, abs=0.1)


def test_indices_are_ratios_of_integrals_with_honest_errors(rng):
    error = np.full((4000, len(WAVELENGTH)), 0.05)
    indices = measure_indices(Sample.on_grid(rng.normal(1, error), error))
    for name, flat in (("h2o_j", 1), ("ch4_j", 0.8), ("h_dip", 0.5), ("j_curve", 2)):
        assert np.mean(indices[name]) == pytest.approx(flat, rel=0.005)
        assert np.std(indices[name]) == pytest.approx(np.mean(indices[f"{name}_error"]), rel=0.07)


def test_saved_trees_predict_as_scikit_learn_does(rng):
    features = rng.normal(size=(300, 6)).astype("f4")
    targets = np.c_[features[:, 0] > 0, features[:, 1].round()].astype(int)
    identifier = RandomForestClassifier(10, min_samples_leaf=3, random_state=0).fit(
        features, targets[:, 0]
    )
    np.testing.assert_allclose(
        Trees.from_sklearn(identifier).mean(-features)[:, 0],
        identifier.predict_proba(-features)[:, 1],
        atol=1e-6,
    )
    regressor = RandomForestRegressor(10, random_state=0).fit(features, targets)
    np.testing.assert_allclose(
        Trees.from_sklearn(regressor).mean(-features), regressor.predict(-features), atol=1e-5
    )
    classifier = RandomForestClassifier(11, random_state=0).fit(features, targets)
    np.testing.assert_array_equal(
        Trees.from_sklearn(classifier, as_votes=True).majority(-features),
        classifier.predict(-features),
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"pair_range": "b14", "difference": True, "mask_tellurics": True, "regressor": True}],
)
def test_a_forest_flags_few_unseen_singles_unless_it_takes_a_majority_vote(rng, options):
    settings = ForestSettings(blends=700, n_estimators=15, **options)
    seen, unseen = next(bundled_singles().splits(3, rng))
    forests = Method("forest", settings).fit(seen, rng)
    calibrated = apply(forests, unseen.sample)["is_candidate"].mean()
    voted = apply(replace(forests, settings=replace(settings, majority_vote=True)), unseen.sample)
    # Its own stars are scored by the forests that left them out.
    assert 0.02 < apply(forests, seen.sample)["is_candidate"].mean() < 0.1
    assert calibrated < 0.1 < voted["is_candidate"].mean()


def test_the_hyperparameter_search_picks_the_better_forest(rng, monkeypatch):
    from secondlight.ultracool import forest

    grid = {
        "n_estimators": (15,),
        "max_depth": (1, 8),
        "min_samples_split": (2,),
        "min_samples_leaf": (2,),
    }
    monkeypatch.setattr(forest, "SEARCH", grid)
    settings = ForestSettings(pair_range="b10", search=True, blends=300)
    assert Method("forest", settings).fit(bundled_singles(), rng).settings.max_depth == 8
