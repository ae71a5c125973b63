"""A square self-organising map (Kohonen 1982), trained by the same rule as MiniSom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from secondlight.core.compiled import compiled
from secondlight.core.errors import UsageError
from secondlight.core.options import check_fields

CHUNK = 512


@dataclass(frozen=True)
class MapSettings:
    """The defaults are the paper's.

    Args:
        size: Neurons along each side.
        sigma: Starting width of the neighbourhood, in neurons.
        rate: Starting learning rate.
        iterations: Single samples to train on.
        epochs: Whole passes over the data, in place of `iterations`.
    """

    size: int = 8
    sigma: float = 1.4
    rate: float = 0.4
    iterations: int = 5000
    epochs: int | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        steps = self.iterations if self.epochs is None else self.epochs
        if not (
            2 <= self.size <= 100 and self.sigma > 0 and 0 < self.rate <= 1 and 1 <= steps <= 10**8
        ):
            raise UsageError(
                "a map needs a size of 2 to 100, sigma above 0, a rate in (0, 1] and a step or more"
            )


@dataclass(frozen=True)
class Placement:
    """Each sample's neuron, as row × size + column."""

    neurons: np.ndarray
    # The paper's QE is the mean of these squared distances; MiniSom's, the mean of their roots.
    squared_distances: np.ndarray
    topographic_error: float

    @property
    def quantization_error(self) -> float:
        return float(self.squared_distances.mean(dtype=float))


@dataclass(frozen=True)
class Som:
    weights: np.ndarray  # by row, column and feature

    @classmethod
    def train(cls, data: np.ndarray, settings: MapSettings, rng: np.random.Generator) -> "Som":
        start = rng.uniform(-1, 1, (settings.size, settings.size, data.shape[1]))
        start /= np.linalg.norm(start, axis=2, keepdims=True)
        if settings.epochs is None:
            order = rng.integers(len(data), size=settings.iterations)
        else:
            order = np.concatenate([rng.permutation(len(data)) for _ in range(settings.epochs)])
        return cls(start).trained_on(data, order, settings)

    def trained_on(self, data: np.ndarray, order: np.ndarray, settings: MapSettings) -> "Som":
        weights = self.weights.astype(data.dtype)
        _train(weights, data, order, settings.sigma, settings.rate)
        return Som(weights)

    def place(self, data: np.ndarray) -> Placement:
        return place_on_each([self], data)[0]


def place_on_each(soms: Sequence[Som], data: np.ndarray) -> list[Placement]:
    """Several maps share one matrix product, which is much faster than one each."""
    weights = np.vstack([som.weights.reshape(-1, data.shape[1]) for som in soms]).astype(data.dtype)
    ends = np.cumsum([len(som.weights) ** 2 for som in soms])
    # Measuring from the maps' centre keeps single precision from blurring near ties.
    centre = np.median(weights, axis=0)
    weights -= centre
    half_norms = (weights**2).sum(axis=1) / 2
    first, second = np.zeros((2, len(soms), len(data)), np.int32)
    distances = np.empty((len(soms), len(data)), data.dtype)
    for start in range(0, len(data), CHUNK):
        chunk = data[start : start + CHUNK] - centre
        _two_nearest(weights @ chunk.T, half_norms, ends, chunk, start, first, second, distances)
    return [
        Placement(first[n], distances[n], _topographic_error(first[n], second[n], len(som.weights)))
        for n, som in enumerate(soms)
    ]


def _topographic_error(first: np.ndarray, second: np.ndarray, size: int) -> float:
    """The share of samples whose two nearest neurons do not touch, even at a corner."""
    row, column = np.divmod(np.arange(size**2), size)
    apart = np.abs(row[first] - row[second]) > 1
    apart |= np.abs(column[first] - column[second]) > 1
    return np.count_nonzero(apart) / max(len(first), 1)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.sqrt(np.einsum("nk,nk->n", vectors, vectors))[:, None]).astype(np.float32)


@njit(fastmath=True)
def _squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    total = one[0] * 0
    for k in range(len(one)):
        total += (one[k] - other[k]) ** 2
    return total


@compiled(fastmath=True)
def _train(
    weights: np.ndarray, data: np.ndarray, order: np.ndarray, sigma: float, rate: float
) -> None:
    """w += η exp(−d² / 2σ²) (x − w), where η and σ both fall as 1 / (1 + 2t/T).

    The Gaussian is a product of one for the rows and one for the columns, which `pull` holds.
    """
    size = len(weights)
    pull = np.empty(size, weights.dtype)
    for step, sample in enumerate(order):
        vector, nearest, best_row, best_column = data[sample], 1e30, 0, 0
        for row in range(size):
            for column in range(size):
                distance = _squared_distance(vector, weights[row, column])
                if distance < nearest:
                    nearest, best_row, best_column = distance, row, column
        decay = 1 / (1 + step / (len(order) / 2))
        for gap in range(size):
            exponent = gap**2 / (2 * (sigma * decay) ** 2)
            pull[gap] = np.sqrt(rate * decay) * np.exp(-exponent) if exponent < 30 else 0
        for row in range(size):
            for column in range(size):
                share = pull[abs(row - best_row)] * pull[abs(column - best_column)]
                if share > 1e-12:
                    for k in range(len(vector)):
                        weights[row, column, k] += share * (vector[k] - weights[row, column, k])


@compiled(fastmath=True)
def _two_nearest(
    overlap: np.ndarray,
    half_norms: np.ndarray,
    ends: np.ndarray,
    chunk: np.ndarray,
    start: int,
    first: np.ndarray,
    second: np.ndarray,
    distances: np.ndarray,
) -> None:
    """|x − w|² = |x|² − 2 (w·x − |w|²/2), so the nearest neuron has the highest `score`."""
    count, norms = len(chunk), (chunk * chunk).sum(axis=1)
    for som, end in enumerate(ends):
        begin = ends[som - 1] if som else 0
        best = np.full(count, -1e30, chunk.dtype)
        next_best = np.full(count, -1e30, chunk.dtype)
        winner, runner_up = np.zeros(count, np.int32), np.zeros(count, np.int32)
        for neuron in range(begin, end):
            index = np.int32(neuron - begin)
            row = overlap[neuron]
            bias = half_norms[neuron]
            for n in range(count):  # without branches, so that it runs on vector registers
                score, top, held = row[n] - bias, best[n], winner[n]
                placed = index if score > next_best[n] else runner_up[n]
                runner_up[n] = held if score > top else placed
                winner[n] = index if score > top else held
                next_best[n] = max(next_best[n], min(score, top))
                best[n] = max(top, score)
        for n in range(count):
            first[som, start + n], second[som, start + n] = winner[n], runner_up[n]
            distances[som, start + n] = max(norms[n] - 2 * best[n], 0)
