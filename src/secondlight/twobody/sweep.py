"""The engine's inner loops: the evidence for one hypothesis, summed over its nodes.

The model of the fluxes y is a₁s₁ + a₂s₂, where s is a node's surface flux behind a trial extinction
and a = (R/D)². Given the nodes,

    χ²(a) = (y − a₁s₁ − a₂s₂)ᵀ C⁻¹ (y − a₁s₁ − a₂s₂),

where C holds the noise, the calibration, how far each body strays from its models, and the doubt in
the extinction. C scales with each body's light, so it is built from the previous sweep's fit. The
evidence is the sum over nodes of prior × ∫ likelihood × p(ln a) d ln a, and the integral is
Laplace's. That is worked out only for a sample of the nodes, drawn by a rough weight that is
cheap for all. `tests/test_engine.py` holds the same sum done plainly.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from secondlight.core.compiled import FAST, compiled
from secondlight.twobody.algebra import cholesky, overlaps, whiten
from secondlight.twobody.amplitudes import (
    ALONG,
    DUSTY,
    LEAST,
    LOG_PRIOR,
    NORM,
    SIZE,
    VARIANCE,
    laplace,
    log_normal_cdf,
    rough_weights,
)
from secondlight.twobody.family import Nodes

MOST_AV_STEP = 1.0  # mag; the extinction is linear in the model only so far
# The columns of `kept`, which has a row for each node or pair that is weighed exactly: ln weight,
# the nodes, what `laplace` found, the A(V) that they want, and their chance of being sampled.
WEIGHT, ONE, OTHER, CHI2, A1, A2, C11, C12, C22, WANTED_AV, CHANCE = range(11)


class Data(NamedTuple):
    """A row for each object. Unobserved points have NaN flux."""

    flux: np.ndarray
    noise: np.ndarray
    calibration: np.ndarray
    log_distance: np.ndarray
    distance_variance: np.ndarray
    # By object, body and point: 1 over the flux at which a body shows. It must do so at some point.
    visibility: np.ndarray


class Trial(NamedTuple):
    """What a sweep takes from the one before."""

    light: np.ndarray  # by object, body and point
    regime: np.ndarray
    av: np.ndarray
    av_prior: np.ndarray  # mean and spread, of a Gaussian cut off below zero
    slack: np.ndarray  # variance added to each point
    # By object and cell: whether to try its nodes.
    first_cells: np.ndarray
    second_cells: np.ndarray


class Swept(NamedTuple):
    log_evidence: np.ndarray
    # Of the weightiest nodes.
    chi2: np.ndarray
    node: np.ndarray
    light: np.ndarray
    av: np.ndarray
    # The rough weight of each cell, and draws of both nodes and both ln a.
    first_cells: np.ndarray
    second_cells: np.ndarray
    draws: np.ndarray


@compiled(error_model="numpy", fastmath=FAST)
def sweep(
    data: Data,
    rows: np.ndarray,
    first: Nodes,
    second: Nodes,
    is_pair: bool,
    trial: Trial,
    budget: int,
    deviates: np.ndarray,
    out: Swept,
) -> None:
    """Fills `out`, which like `trial` has an entry for each of `rows`. `second` needs `is_pair`."""
    points = data.flux.shape[1]
    sizes = (len(first.cell), len(second.cell) if is_pair else 1)
    factor, vectors = np.empty((points, points)), np.empty((points, 2))
    seen, total = np.empty(points, np.int64), np.empty(points)
    tried = (np.empty(sizes[0], np.int64), np.zeros(sizes[1], np.int64))
    shapes = (np.empty((points, sizes[0])), np.empty((points, sizes[1])))
    hot = np.zeros((VARIANCE + 1, sizes[0]))
    cool = np.zeros((VARIANCE + 1, sizes[1]))
    overlap, rough = np.zeros((sizes[1], sizes[0])), np.empty((sizes[1], sizes[0]))
    kept = np.empty((budget + 2, CHANCE + 1))
    for n, row in enumerate(rows):
        count = 0
        for point in range(points):
            if not np.isnan(data.flux[row, point]):
                seen[count], count = point, count + 1
        used, av, spread = seen[:count], trial.av[n], trial.av_prior[n, 1]
        _covariance(data, row, first, second, is_pair, trial, n, used, total, vectors, factor)
        log_volume = cholesky(factor, count)
        whiten(factor, count, vectors, 2)
        power = along_dust = dust = 0.0  # y·y, y·r and r·r
        for k in range(count):
            power += vectors[k, 0] ** 2
            along_dust += vectors[k, 0] * vectors[k, 1]
            dust += vectors[k, 1] ** 2

        shows, distance = data.visibility[row], data.log_distance[row]
        ones = _choose(first, trial.first_cells[n], distance, tried[0], hot)
        others = 1
        _project(first, av, used, shows[0], factor, vectors, tried[0][:ones], shapes[0], hot)
        if is_pair:
            others = _choose(second, trial.second_cells[n], distance, tried[1], cool)
            _project(
                second, av, used, shows[1], factor, vectors, tried[1][:others], shapes[1], cool
            )
            overlaps(shapes[0], ones, shapes[1], others, count, overlap)
        # The distance moves both ln a = 2 ln R − 2 ln D together.
        shared = 4 * data.distance_variance[row]
        rough_weights(power, count, hot, ones, cool, others, is_pair, shared, overlap, rough)
        found = _sample(rough, ones, others, budget, kept)
        _share_out(rough, first.cell, tried[0][:ones], second.cell, tried[1][:others], out, n)

        for k in range(found):
            i, j = int(kept[k, ONE]), int(kept[k, OTHER])
            solved = laplace(
                power,
                count,
                (hot[NORM, i], hot[ALONG, i], hot[LEAST, i]),
                (cool[NORM, j], cool[ALONG, j], cool[LEAST, j]),
                overlap[j, i],
                is_pair,
                (hot[SIZE, i], hot[VARIANCE, i]),
                (cool[SIZE, j], cool[VARIANCE, j]),
                shared,
            )
            # The extinction that these nodes want is Gaussian, and only its positive part counts.
            # Its mean is μ − σ² r·(y − a₁s₁ − a₂s₂), and its variance σ² (1 − σ² (r·r − (r·s)²/n)).
            dusty = hot[DUSTY, i] * solved[2] + cool[DUSTY, j] * solved[3]
            wanted = trial.av_prior[n, 0] - spread**2 * (along_dust - dusty)
            doubt = 1 - spread**2 * (dust - hot[DUSTY, i] ** 2 / hot[NORM, i])
            positive = log_normal_cdf(wanted / (spread * math.sqrt(max(doubt, 1e-4))))
            kept[k, WEIGHT] = solved[0] + hot[LOG_PRIOR, i] + cool[LOG_PRIOR, j] + positive
            kept[k, ONE], kept[k, OTHER], kept[k, WANTED_AV] = tried[0][i], tried[1][j], wanted
            for column in range(CHI2, WANTED_AV):
                kept[k, column] = solved[1 + column - CHI2]
        if found and np.isfinite(kept[:found, WEIGHT].sum()):
            log_sum = _summarise(
                kept[:found], first, second, is_pair, used, trial, deviates, out, n
            )
            # ln Z = ln Σ weights − ½ ln|C| − ln (the share of the prior on A(V) that is positive).
            out.log_evidence[n] = (
                log_sum - log_volume - log_normal_cdf(trial.av_prior[n, 0] / spread)
            )


@njit(fastmath=FAST, error_model="numpy")
def _covariance(
    data: Data,
    row: int,
    first: Nodes,
    second: Nodes,
    is_pair: bool,
    trial: Trial,
    n: int,
    used: np.ndarray,
    total: np.ndarray,
    vectors: np.ndarray,
    out: np.ndarray,
) -> None:
    """C, and in `vectors` y and r, the change of flux with A(V).

    About the trial extinction A₀, the model loses (A − A₀) r. With A of mean μ and spread σ, that
    adds σ² r rᵀ to C, and (μ − A₀) r to y. So for the bodies' light m₁ and m₂, with m = m₁ + m₂,

        C = noise + m mᵀ ∘ calibration + m₁m₁ᵀ ∘ scatter₁ + m₂m₂ᵀ ∘ scatter₂ + σ² r rᵀ.
    """
    one, other = trial.light[n, 0], trial.light[n, 1]
    scatter = first.scatter[trial.regime[n, 0]]
    other_scatter = second.scatter[trial.regime[n, 1] if is_pair else 0]
    for k, p in enumerate(used):
        total[k] = one[p] + other[p]
        vectors[k, 1] = one[p] * first.dimming[p] + other[p] * second.dimming[p]
        vectors[k, 0] = data.flux[row, p] + (trial.av_prior[n, 0] - trial.av[n]) * vectors[k, 1]
        for m in range(k + 1):
            q = used[m]
            out[k, m] = (
                data.noise[row, p, q]
                + total[k] * total[m] * data.calibration[p, q]
                + one[p] * one[q] * scatter[p, q]
                + other[p] * other[q] * other_scatter[p, q]
                + trial.av_prior[n, 1] ** 2 * vectors[k, 1] * vectors[m, 1]
            )
        out[k, k] += trial.slack[n, p]


@njit(error_model="numpy")
def _choose(
    nodes: Nodes, cells: np.ndarray, log_distance: float, tried: np.ndarray, terms: np.ndarray
) -> int:
    """Lists the nodes to be tried with their priors, and returns how many they are."""
    count = 0
    for node in range(len(nodes.cell)):
        if cells[nodes.cell[node]]:
            tried[count], terms[LOG_PRIOR, count] = node, nodes.log_prior[node]
            terms[SIZE, count] = nodes.log_size[node] - 2 * log_distance
            terms[VARIANCE, count] = nodes.size_variance[node]
            terms[NORM, count] = terms[ALONG, count] = terms[DUSTY, count] = terms[LEAST, count] = 0
            count += 1
    return count


@njit(fastmath=FAST, error_model="numpy")
def _project(
    nodes: Nodes,
    av: float,
    used: np.ndarray,
    visibility: np.ndarray,
    factor: np.ndarray,
    vectors: np.ndarray,
    tried: np.ndarray,
    shapes: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Whitens the nodes, and finds s·s, s·y, s·r and the least amplitude that shows."""
    least = terms[LEAST]
    for k, p in enumerate(used):
        passed = math.exp(-av * nodes.dimming[p])
        line = shapes[k]
        light = nodes.light[p]
        for c in range(len(tried)):
            line[c] = passed * light[np.uint64(tried[c])]
        for c in range(len(tried)):
            least[c] = max(least[c], visibility[p] * line[c])
    for c in range(len(tried)):
        least[c] = 1 / least[c]
    whiten(factor, len(used), shapes, len(tried))
    norm, along, dusty = terms[NORM], terms[ALONG], terms[DUSTY]
    for k in range(len(used)):
        line, flux, dust = shapes[k], vectors[k, 0], vectors[k, 1]
        for c in range(len(tried)):
            norm[c] += line[c] * line[c]
            along[c] += line[c] * flux
            dusty[c] += line[c] * dust


@njit(fastmath=FAST, error_model="numpy")
def _sample(rough: np.ndarray, ones: int, others: int, budget: int, kept: np.ndarray) -> int:
    """Systematic sampling: each pair's chance is budget × its share of the weight, or else 1.

    Puts the places of those taken and their chances in `kept`, and returns how many they are.
    """
    total = 0.0
    for j in range(others):
        line = rough[j]
        for i in range(ones):
            total += line[i]
    found, reached, scale = 0, 0.5, budget / total
    for j in range(others):
        line = rough[j]
        for i in range(ones):
            chance = min(scale * line[i], 1.0)
            reached += chance
            if reached >= found + 1:
                kept[found, ONE], kept[found, OTHER], kept[found, CHANCE] = i, j, chance
                found += 1
    return found


@njit(fastmath=FAST)
def _share_out(
    rough: np.ndarray,
    first_cell: np.ndarray,
    ones: np.ndarray,
    second_cell: np.ndarray,
    others: np.ndarray,
    out: Swept,
    n: int,
) -> None:
    """Adds up the rough weights by cell. It overwrites their first row."""
    sums = rough[0]
    for j, other in enumerate(others):
        line, total = rough[j], 0.0
        for i in range(len(ones)):
            total += line[i]
        out.second_cells[n, second_cell[other]] += total
        for i in range(len(ones) if j else 0):
            sums[i] += line[i]
    for i, one in enumerate(ones):
        out.first_cells[n, first_cell[one]] += sums[i]


@njit(error_model="numpy")
def _shine(
    nodes: Nodes,
    node: int,
    amplitude: float,
    step: float,
    used: np.ndarray,
    trial: Trial,
    body: int,
    out: Swept,
    n: int,
) -> None:
    """A body's light behind the new extinction, as bright overall as the linear model had it."""
    light, linear, curved = out.light[n, body], 0.0, 0.0
    for p in range(len(light)):
        light[p] = amplitude * nodes.light[p, node] * math.exp(-out.av[n] * nodes.dimming[p])
    for p in used:
        before = light[p] * math.exp((out.av[n] - trial.av[n]) * nodes.dimming[p])
        weight = 1 / (trial.light[n, 0, p] + trial.light[n, 1, p] + before)
        linear += weight * max(
            before - step * nodes.dimming[p] * trial.light[n, body, p], 0.1 * before
        )
        curved += weight * light[p]
    light *= linear / curved


@njit(error_model="numpy")
def _summarise(
    kept: np.ndarray,
    first: Nodes,
    second: Nodes,
    is_pair: bool,
    used: np.ndarray,
    trial: Trial,
    deviates: np.ndarray,
    out: Swept,
    n: int,
) -> float:
    """Fills in the best nodes and the draws, and returns ln Σ weight / chance."""
    best, found = kept[:, WEIGHT].argmax(), len(kept)
    peak, mass = kept[best, WEIGHT], 0.0
    for k in range(found):
        kept[k, WEIGHT] = math.exp(kept[k, WEIGHT] - peak) / kept[k, CHANCE]
        mass += kept[k, WEIGHT]
    one, other = int(kept[best, ONE]), int(kept[best, OTHER])
    out.node[n, 0], out.node[n, 1], out.chi2[n] = one, other, kept[best, CHI2]
    step = max(kept[best, WANTED_AV], 0.0) - trial.av[n]
    out.av[n] = trial.av[n] + min(max(step, -MOST_AV_STEP), MOST_AV_STEP)
    _shine(first, one, kept[best, A1], step, used, trial, 0, out, n)
    if is_pair:
        _shine(second, other, kept[best, A2], step, used, trial, 1, out, n)

    # Systematic resampling. Each row of `deviates` is a place in the output and two normal draws.
    k, reached = 0, kept[0, WEIGHT]
    for draw in range(len(deviates)):
        while reached < (draw + 0.5) / len(deviates) * mass and k < found - 1:
            k, reached = k + 1, reached + kept[k + 1, WEIGHT]
        place, x, y = int(deviates[draw, 0]), deviates[draw, 1], deviates[draw, 2]
        # ln a = ln â + L (x, y), where L Lᵀ is the covariance that `laplace` found.
        width = math.sqrt(kept[k, C11])
        out.draws[n, place, 0], out.draws[n, place, 1] = kept[k, ONE], kept[k, OTHER]
        out.draws[n, place, 2] = math.log(kept[k, A1]) + width * x
        if is_pair:
            rest = math.sqrt(max(kept[k, C22] - kept[k, C12] ** 2 / kept[k, C11], 0.0))
            out.draws[n, place, 3] = math.log(kept[k, A2]) + kept[k, C12] / width * x + rest * y
    return peak + math.log(mass)
