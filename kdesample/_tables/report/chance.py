"""Whether one count is larger than another by more than chance explains."""

from typing import NamedTuple

from scipy.special import bdtrc

_LEVEL = 1e-5  # a report makes some hundreds of comparisons


class Share(NamedTuple):
    hits: int
    rows: int

    @property
    def rate(self) -> float:
        return self.hits / max(self.rows, 1)

    def exceeds(self, usual: "Share", margin: float) -> bool:
        """By more than `margin`, and beyond chance."""
        if self.rate <= usual.rate + margin:
            return False
        return bool(
            bdtrc(self.hits - 1, self.hits + usual.hits, self.rows / (self.rows + usual.rows)) < _LEVEL
        )
