"""The hypotheses: a star of each kind and type, then a pair of each two types.

Arrays of likelihoods have a column for each. `NORMAL`, `ALONE` and `PAIRS` pick the normal singles,
all singles and the pairs; pair n has the types `NODES[PRIMARY[n]]` and `NODES[SECONDARY[n]]`.
"""

import numpy as np

from secondlight.ultracool.library import KINDS
from secondlight.ultracool.magnitudes import absolute_j, primary_share
from secondlight.ultracool.templates import NODES

PRIMARY, SECONDARY = np.triu_indices(len(NODES))
IS_PRIMARY, IS_SECONDARY = (np.eye(len(NODES), dtype=np.float32)[of] for of in (PRIMARY, SECONDARY))
NORMAL, ALONE = slice(len(NODES)), slice(len(KINDS) * len(NODES))
PAIRS = slice(ALONE.stop, None)
DELTA_J = absolute_j(NODES[SECONDARY]) - absolute_j(NODES[PRIMARY])
DELTA_J_SCATTER = 0.4  # mag, as Dupuy & Liu (2012) find about their relation
# s = 1 / (1 + 10^(−0.4 ΔJ)), the primary's share of the J flux.
SHARE = primary_share(np.zeros(1), DELTA_J)


def paired_means(means: np.ndarray) -> np.ndarray:
    """m = s m₁ + (1 − s) m₂, where s is the primary's share of the J flux."""
    return SHARE[:, None] * means[PRIMARY] + (1 - SHARE[:, None]) * means[SECONDARY]


def paired_moments(moments: np.ndarray) -> np.ndarray:
    """C = (s² C₁ + (1 − s)² C₂) / (s² + (1 − s)²).

    They do not average down: two stars of one age and composition, observed together, stray from
    their means together.
    """
    weight = (SHARE**2 / (SHARE**2 + (1 - SHARE) ** 2)).reshape(-1, *[1] * (moments.ndim - 1))
    return weight * moments[PRIMARY] + (1 - weight) * moments[SECONDARY]
