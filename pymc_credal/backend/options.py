"""The options that travel down to the methods."""

from dataclasses import dataclass, field

import numpy as np

from pymc_credal.backend.kernels import Kernel


@dataclass(frozen=True)
class Options:
    """Validated settings of one test."""

    seed: int
    alpha: float = 0.05
    n_resamples: int = 999
    tolerance: float = 0.0
    kernel: Kernel = field(default_factory=Kernel)
    standardize: bool = True
    split_power: float = 2 / 3
    independent: bool | None = None  # whether plain rows are; None lets the rows show it
    progressbar: bool = False

    def rng(self, purpose: str, index: int = 0) -> np.random.Generator:
        """A stream of its own for each purpose, so that no step shifts another's randomness."""
        key = (int.from_bytes(purpose.encode(), "little"), index)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def label(self, description: str) -> str | None:
        """The text for a progress bar, or None if there is to be no bar."""
        return description if self.progressbar else None
