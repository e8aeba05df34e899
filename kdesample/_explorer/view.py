"""The explorer's words and numbers as HTML. Whatever comes from the user's table is escaped."""

from html import escape
from typing import Any

from kdesample._explorer.race import BANDWIDTHS, BUDGET, CHAINS
from kdesample._explorer.tables import Split


def page(controls: list[Any], board: str) -> str:
    boxes = "".join(map(format, controls))
    return f'<div id="explorer"><aside id="controls"><h1>kdesample</h1>{boxes}</aside>{board}</div>'


def remark(text: str) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def notice(text: str) -> str:
    return f'<p id="notice" role="alert">{escape(text)}</p>'


def numbers(values: dict[str, float]) -> str:
    entries = "".join(f"<div><dt>{name}</dt><dd>{value:.3f}</dd></div>" for name, value in values.items())
    return f"<dl>{entries}</dl>"


def summary(data: Split, title: str, picture: str, likelihoods: dict[str, float]) -> str:
    across = escape(data.names[0])
    up = escape(data.names[1]) if len(data.names) == 2 else "score"
    return f"""
<figure id="field">
  <figcaption>{title}</figcaption>
  <div class="name" title="{up}">↑ {up}</div>
  <img alt="{title}" src="{picture}">
  <div class="name" title="{across}">→ {across}</div>
</figure>
<figure id="likelihood">
  <figcaption>Held-out log-likelihood per row</figcaption>{numbers(likelihoods)}
</figure>
<p>{len(data.train):,} standardized rows (blue) make the model, and {len(data.held_out):,} are held out.
Each sampler moves the same {CHAINS} chains (orange) for {BUDGET} scores. Click a panel to follow a point.
Wasserstein sees misplaced mass, and MMD fine detail; the exact draws show what chance alone gives.</p>
<p id="hint">{_copying_hint(data.gap)}</p>"""


def _copying_hint(gap: float) -> str:
    """Draws are copies only if the kernels are about as narrow as the gaps between rows."""
    if not gap:
        return "Most rows have an exact twin, so Copying cannot tell new rows from memorised ones here."
    if gap < BANDWIDTHS[0] / 2:
        return (
            f"Rows are only {gap:.1g} apart, far under any bandwidth, so Copying stays near 0.5: no copies."
        )
    return f"Copying rises from 0.5 towards 1 as the bandwidth falls to the gap between rows, {gap:.1g}."
