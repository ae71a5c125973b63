"""Given their nodes, the integral over how bright one or two bodies are.

With whitened shapes s and data y, all that is needed is n = s·s, p = s·y, the overlap s₁·s₂ and the
power y·y:  χ² = y·y − 2a₁p₁ − 2a₂p₂ + a₁²n₁ + a₂²n₂ + 2a₁a₂ s₁·s₂.
"""

import math

import numpy as np
from numba import njit

from secondlight.core.compiled import FAST
from secondlight.twobody.algebra import rough_exp, rough_log

# Degrees of freedom of the Student t prior on ln a, and the fewest of the likelihood's tail.
SIZE_TAIL, FEWEST_TAIL = 6.0, 12.0
T_PEAK = (
    math.gamma((SIZE_TAIL + 1) / 2) / math.gamma(SIZE_TAIL / 2) / math.sqrt(SIZE_TAIL * math.pi)
)
LOG_2PI = math.log(2 * math.pi)
# Newton's method: its longest step in ln a, and the rise in ln height that is not worth another.
STEP, LEAST_GAIN = 0.7, 0.15
# The rows of a table of terms, with a column for each node: s·s, s·y, the least a that shows, s·r
# (for the extinction), the node's ln prior, and the mean and variance of the prior on ln a.
NORM, ALONG, LEAST, DUSTY, LOG_PRIOR, SIZE, VARIANCE = range(7)


@njit(inline="always")
def tail_of(size: int) -> float:
    """Degrees of freedom of the likelihood's tail. A spectrum's errors are better known than a few
    bands' are."""
    return max(FEWEST_TAIL, size)


@njit(inline="always")
def least_squares(
    n1: float, p1: float, least1: float, n2: float, p2: float, least2: float, overlap: float
) -> tuple[float, float]:
    """The amplitudes of least χ², each at or above its floor.

    a₂ = (p₂n₁ − p₁o) / (n₁n₂ − o²) for the overlap o, and then each is the best given the other.
    """
    a2 = max((p2 * n1 - p1 * overlap) / max(n1 * n2 - overlap**2, 1e-12 * n1 * n2), least2)
    a1 = max((p1 - overlap * a2) / n1, least1)
    return a1, max((p2 - overlap * a1) / n2, least2)


@njit(fastmath=FAST, error_model="numpy")
def rough_weights(
    power: float,
    size: int,
    first: np.ndarray,
    ones: int,
    second: np.ndarray,
    others: int,
    is_pair: bool,
    shared: float,
    overlap: np.ndarray,
    out: np.ndarray,
) -> None:
    """Nearly prior × `laplace`, up to a factor, for every node or pair of the two tables of terms.

    It is taken at the least-squares amplitudes, whose own variances widen the prior on them. With
    d = ln a − its prior mean, and that prior's covariance V = [[v₁, shared], [shared, v₂]],

        ln weight = ln prior − cost(χ²) − (ν + bodies)/2 ln(1 + dᵀV⁻¹d / ν) + ½ ln m₂,

    where m₂ is the variance of ln a₂, which a faint body leaves open.
    """
    n1, p1, least1, prior1 = first[NORM], first[ALONG], first[LEAST], first[LOG_PRIOR]
    size1, variance1 = first[SIZE], first[VARIANCE]
    for j in range(others):
        line, cross = out[j], overlap[j]
        n2, p2, least2, _, prior2, size2, variance2 = second[:, j]
        if not is_pair:
            for i in range(ones):
                a1 = max(p1[i] / n1[i], 1 / math.sqrt(n1[i]))
                v1 = variance1[i] + shared + 1 / (a1 * a1 * n1[i])
                tail = 1 + (rough_log(a1) - size1[i]) ** 2 / v1 / SIZE_TAIL
                chi2 = power + a1 * (a1 * n1[i] - 2 * p1[i])
                line[i] = prior1[i] - cost(chi2, size) - (SIZE_TAIL + 1) / 2 * rough_log(tail)
            continue
        for i in range(ones):
            a1, a2 = least_squares(n1[i], p1[i], least1[i], n2, p2, least2, cross[i])
            chi2 = (
                power + a1 * (a1 * n1[i] - 2 * p1[i]) + a2 * (a2 * n2 - 2 * p2 + 2 * a1 * cross[i])
            )
            d1, d2 = rough_log(a1) - size1[i], rough_log(a2) - size2
            m2 = 1 / (1 + a2 * a2 * n2)
            v1, v2 = variance1[i] + shared, variance2 + m2 + shared
            spread = v1 * v2 - shared * shared
            tail = 1 + (d1 * d1 * v2 - 2 * d1 * d2 * shared + d2 * d2 * v1) / spread / SIZE_TAIL
            # As `cost`, with ln(1 + x) as 2x / (2 + x) until a rough log does better.
            x = max(chi2 - size, 0.0) / (tail_of(size) + size)
            beyond = max(2 * x / (2 + x), rough_log(1 + x) - 0.04)
            line[i] = prior1[i] + prior2 - (min(chi2, size) + (tail_of(size) + size) * beyond) / 2
            line[i] += rough_log(m2) / 2 - (SIZE_TAIL + 2) / 2 * rough_log(tail)
    highest = -np.inf
    for j in range(others):
        for i in range(ones):
            highest = out[j, i] if out[j, i] > highest else highest
    for j in range(others):
        line = out[j]
        for i in range(ones):
            line[i] = rough_exp(line[i] - highest)


@njit(inline="always")
def cost(chi2: float, size: int) -> float:
    """−ln likelihood: Gaussian up to the expected χ², and a Student t's tail beyond.

    Past n points it is n/2 + (ν + n)/2 ln((ν + χ²) / (ν + n)). So errors grow where no model fits,
    but never shrink where one fits too well.
    """
    if chi2 <= size:
        return chi2 / 2
    return size / 2 + (tail_of(size) + size) / 2 * math.log(
        (tail_of(size) + chi2) / (tail_of(size) + size)
    )


@njit(inline="always")
def log_normal_cdf(z: float) -> float:
    if z > 3:
        return 0.0
    if z > -6:
        return math.log(math.erfc(-z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(-z) - LOG_2PI / 2


@njit(fastmath=FAST, error_model="numpy")
def laplace(
    power: float,
    size: int,
    first: tuple[float, float, float],
    second: tuple[float, float, float],
    overlap: float,
    is_pair: bool,
    first_prior: tuple[float, float],
    second_prior: tuple[float, float],
    shared: float,
) -> tuple[float, float, float, float, float, float, float]:
    """ln ∫ likelihood × prior d ln a; then χ², both amplitudes, and the covariance of their logs.

    The prior on u = ln a is a Student t. Its covariance is each radius's own variance, plus
    `shared` from the distance, which moves both together. Newton's method finds the peak; with
    gradient g and curvature H there, the integral is the peak's height × exp(gᵀH⁻¹g / 2) ×
    (2π)^(d/2) / √|H|, times the share of that Gaussian which lies above the floors.
    """
    (n1, p1, least1), (n2, p2, least2) = first, second
    if not is_pair:
        a1, variance = max(p1 / n1, 1 / math.sqrt(n1)), first_prior[1] + shared
        chi2 = power + a1 * (a1 * n1 - 2 * p1)
        offset = math.log(a1) - first_prior[0]
        curvature = min(1.0, (tail_of(size) + size) / (tail_of(size) + chi2)) * a1 * a1 * n1
        variance += 1 / curvature
        density = T_PEAK / (1 + offset**2 / variance / SIZE_TAIL) ** ((SIZE_TAIL + 1) / 2)
        log_area = math.log(density / math.sqrt(variance * curvature)) + LOG_2PI / 2
        return log_area - cost(chi2, size), chi2, a1, 0.0, 1 / curvature, 0.0, 0.0

    v1, v2 = first_prior[1], second_prior[1]
    spread = v1 * v2 + shared * (v1 + v2)  # the determinant of the prior's covariance
    i11, i12, i22 = (v2 + shared) / spread, -shared / spread, (v1 + shared) / spread
    a1, a2 = least_squares(n1, p1, least1, n2, p2, least2, overlap)
    d1, d2 = math.log(a1) - first_prior[0], math.log(a2) - second_prior[0]
    room1, room2 = math.log(a1 / least1), math.log(a2 / least2)
    for remaining in range(3, -1, -1):
        chi2 = power + a1 * (a1 * n1 - 2 * p1) + a2 * (a2 * n2 - 2 * p2 + 2 * a1 * overlap)
        # `trust` is 2 d cost / dχ², and `pull` the same for the prior's Student t.
        trust = min(1.0, (tail_of(size) + size) / (tail_of(size) + chi2))
        tail = 1 + (d1 * (i11 * d1 + 2 * i12 * d2) + i22 * d2 * d2) / SIZE_TAIL
        pull = (SIZE_TAIL + 2) / SIZE_TAIL / tail
        g1 = trust * a1 * (p1 - a1 * n1 - a2 * overlap) - pull * (i11 * d1 + i12 * d2)
        g2 = trust * a2 * (p2 - a2 * n2 - a1 * overlap) - pull * (i12 * d1 + i22 * d2)
        h11, h22 = trust * a1 * a1 * n1 + pull * i11, trust * a2 * a2 * n2 + pull * i22
        h12 = trust * a1 * a2 * overlap + pull * i12
        determinant = max(h11 * h22 - h12 * h12, 1e-9 * h11 * h22)
        s1, s2 = (h22 * g1 - h12 * g2) / determinant, (h11 * g2 - h12 * g1) / determinant
        # A step that a floor stops is made again for the other body alone.
        t2 = min(max(s2, -room2, -STEP), STEP)
        t1 = min(max((g1 - h12 * t2) / h11, -room1, -STEP), STEP)
        t2 = min(max((g2 - h12 * t1) / h22, -room2, -STEP), STEP)
        gain = g1 * t1 + g2 * t2 - (h11 * t1 * t1 + 2 * h12 * t1 * t2 + h22 * t2 * t2) / 2
        if not remaining or gain < LEAST_GAIN:
            break
        a1, a2, d1, d2 = a1 * math.exp(t1), a2 * math.exp(t2), d1 + t1, d2 + t2
        room1, room2 = room1 + t1, room2 + t2
    c11, c12, c22 = h22 / determinant, -h12 / determinant, h11 / determinant
    z = min((room1 + s1) / math.sqrt(c11), (room2 + s2) / math.sqrt(c22))
    # `gain` is the rise to the highest point allowed, so the cut Gaussian is scaled to that.
    log_area = min(gain, 1.0) + log_normal_cdf(z) + min(z, 0.0) ** 2 / 2
    log_area -= (SIZE_TAIL + 2) / 2 * math.log(tail) + math.log(spread * determinant) / 2
    # Against a floor, a body's light falls off faster than the Gaussian says.
    if z < -1:
        squeeze = 1 / (z * z)
        c11, c12, c22 = (
            (c11, c12 * -z * squeeze, c22 * squeeze)
            if room2 < room1
            else (c11 * squeeze, c12 * -z * squeeze, c22)
        )
    return log_area - cost(chi2, size), chi2, a1 * math.exp(t1), a2 * math.exp(t2), c11, c12, c22
