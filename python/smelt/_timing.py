"""The result of a benchmark."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Timing:
    """The seconds that each launch took, by the clock of the device."""

    device: str
    samples: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def interquartile_range(self) -> float:
        if len(self.samples) == 1:
            return 0.0
        lower, _, upper = statistics.quantiles(self.samples, method="inclusive")
        return upper - lower

    def __repr__(self) -> str:
        return (
            f"<Timing on {self.device}: median {self.median * 1e3:.4f} ms, "
            f"interquartile range {self.interquartile_range * 1e3:.4f} ms, {len(self.samples)} samples>"
        )
