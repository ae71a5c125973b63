"""What single stars of each type look like, and how they differ from one another."""

from dataclasses import asdict, dataclass

import numpy as np

from secondlight.core import store


@dataclass(frozen=True)
class Variation:
    """For each of `KINDS` and type node: a mean at unit J flux, and a covariance in `basis`."""

    means: np.ndarray
    covariances: np.ndarray
    basis: np.ndarray
    # The covariance of the spectrum with the type itself.
    along_type: np.ndarray
    noise_shape: np.ndarray

    def to_arrays(self) -> store.Arrays:
        """A covariance is kept as its Cholesky factor, which survives half precision."""
        arrays = asdict(self)
        covariances = arrays.pop("covariances").astype(float)
        factors = np.linalg.cholesky(covariances + 1e-8 * np.eye(len(self.basis)))
        return arrays | {"factors": factors.astype(np.float16)}

    @classmethod
    def from_arrays(cls, arrays: store.Arrays) -> "Variation":
        factors = arrays.pop("factors").astype(np.float32)
        return cls(covariances=factors @ factors.mT, **arrays)
