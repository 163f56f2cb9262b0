"""One effect as a picture: a curve with the rows under it, bars for levels, or a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from app.core.arrays import Floats
from app.web.style import BLUE, GREY, ORANGE, label

MOST_LINES = 6
"""Of many classes, only those that the effect moves most are drawn."""
MOST_BARS = 20
MOST_TICKS = 8
_TAIL = 0.005
_SQUEEZED = 0.3
"""A far tail is cut off where the other rows would take less than this share of the width."""


def draw_effect(axes: Axes, effect: dict[str, Any], classes: Sequence[str]) -> None:
    """`classes` name the outputs."""
    scores = np.array(effect["scores"])
    rows = np.ones(scores.shape[:-1]) if effect["rows"] is None else np.array(effect["rows"])
    moved = np.tensordot(rows, np.abs(scores), rows.ndim)
    shown = np.argsort(-moved, kind="stable")[:MOST_LINES]
    scores, names = scores[..., shown], [classes[output] for output in shown]
    unit = f"added to the log-odds of {names[0]}" if len(classes) == 1 else "added to the score"
    if isinstance(effect["values"][0], list):
        title = unit if len(classes) == 1 else f"{unit} of {names[0]}"
        _heat_map(axes, effect, np.where(rows > 0, scores[..., 0], np.nan), title)
        return
    draw = _bars if isinstance(effect["values"][0], str) else _curve
    draw(axes, effect, scores, rows, names, unit)
    if len(classes) > 1:
        axes.legend(fontsize=8)


def _curve(
    axes: Axes, effect: dict[str, Any], scores: Floats, rows: Floats, names: list[str], unit: str
) -> None:
    points = np.array(effect["values"], float)
    ends = rows.cumsum().searchsorted(np.array([_TAIL, 1 - _TAIL]) * rows.sum())
    if 0 < np.ptp(points[ends]) < _SQUEEZED * np.ptp(points):
        points, scores, rows = (own[ends[0] : ends[1] + 1] for own in (points, scores, rows))
    for own, name in zip(scores.T, names, strict=True):
        axes.plot(points, own, color=BLUE if len(names) == 1 else None, label=f" {name}")
    if effect["otherwise"]["rows"] and len(names) == 1:
        axes.axhline(effect["otherwise"]["scores"][0], color=ORANGE, ls=":", label="when missing")
        axes.legend(fontsize=8)
    axes.axhline(0, color=GREY, lw=0.8)
    axes.set(xlabel=label(effect["term"], 50), ylabel=unit)
    if effect["rows"] is not None:
        under = axes.twinx()
        edges = np.r_[points[0], points[:-1] / 2 + points[1:] / 2, points[-1]]
        steps = np.linspace(points[0], points[-1], min(len(points), MOST_BARS) + 1)
        heights = np.diff(np.interp(steps, edges, np.r_[0, rows.cumsum()]))
        under.stairs(heights, steps, fill=True, color=GREY, alpha=0.35)
        under.set_ylim(0, 5 * under.get_ylim()[1])
        under.set_axis_off()


def _bars(
    axes: Axes, effect: dict[str, Any], scores: Floats, rows: Floats, names: list[str], unit: str
) -> None:
    common = np.lexsort((-np.abs(scores).max(axis=1), -rows))[:MOST_BARS]
    common = common[np.argsort(scores[common, 0])]
    places, height = np.arange(len(common)), 0.8 / len(names)
    for index, (own, name) in enumerate(zip(scores[common].T, names, strict=True)):
        colours = [ORANGE if score > 0 else BLUE for score in own] if len(names) == 1 else None
        axes.barh(
            places - 0.4 + (index + 0.5) * height, own, height, color=colours, label=f" {name}"
        )
    counted = effect["rows"] is not None
    ticks = [label(effect["values"][i], 24) + f" ({rows[i]:,.0f})" * counted for i in common]
    part = f": {len(common)} of {len(rows):,}" if len(common) < len(rows) else ""
    axes.set_yticks(places, ticks, size=8.5)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set(xlabel=unit, ylabel=label(effect["term"], 30) + part + " (rows)" * counted)


def _heat_map(axes: Axes, effect: dict[str, Any], scores: Floats, title: str) -> None:
    """Cells that no training row has are left blank."""
    kept = [np.flatnonzero(np.isfinite(scores).any(axis=1 - side)) for side in (0, 1)]
    scores = scores[np.ix_(*kept)]
    reach = np.nanmax(np.abs(scores)) or 1.0
    mesh = axes.pcolormesh(scores.T, cmap="RdBu_r", vmin=-reach, vmax=reach)
    axes.figure.colorbar(mesh, label=title)
    for axis, name, values, cells in zip(
        (axes.xaxis, axes.yaxis), effect["features"], effect["values"], kept, strict=True
    ):
        most = MOST_BARS if isinstance(values[0], str) else MOST_TICKS
        places = np.unique(np.linspace(0, len(cells) - 1, most).round().astype(int))
        axis.set_ticks(places + 0.5, [_tick(values[cell]) for cell in cells[places]], size=8)
        axis.set_label_text(label(name, 40))
    axes.tick_params("x", rotation=45 if isinstance(effect["values"][0][0], str) else 0)


def _tick(value: float | str | None) -> str:
    return (
        "(missing)"
        if value is None
        else label(value, 16)
        if isinstance(value, str)
        else f"{value:.4g}"
    )
