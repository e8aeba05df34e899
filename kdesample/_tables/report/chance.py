"""Whether one count is larger than another by more than chance explains."""

from typing import NamedTuple

from scipy.special import bdtrc

from kdesample._base.types import Array

_LEVEL = 1e-5  # a report makes some hundreds of comparisons


class Share(NamedTuple):
    hits: int
    rows: int

    @classmethod
    def of(cls, is_hit: Array) -> Share:
        return cls(int(is_hit.sum()), len(is_hit))

    @property
    def rate(self) -> float:
        return self.hits / max(self.rows, 1)

    def exceeds(self, usual: Share, margin: float) -> bool:
        """By more than `margin`, and beyond chance."""
        if self.rate <= usual.rate + margin:
            return False
        # At one rate, each hit would fall among these rows in proportion to their number.
        ours = self.rows / (self.rows + usual.rows)
        p_value = bdtrc(self.hits - 1, self.hits + usual.hits, ours)
        return bool(p_value < _LEVEL)
