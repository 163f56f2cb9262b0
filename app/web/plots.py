"""A model's pictures, drawn from its report. Only a helper that is asked for one loads this."""

import io
import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import matplotlib as mpl
import numpy as np
import orjson
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from app.core.loss import decide
from app.errors import NotFoundError, listing, quote
from app.model.effects import effects
from app.registry.format import Stored
from app.service.calls import Call, Context, Reply
from app.tables.names import Header, named
from app.tables.table import Table
from app.web.effect_plots import draw_effect
from app.web.style import BLUE, GREY, ORANGE, STYLE, label

MOST_TERMS = 16
MOST_PER_DRIVER = 3
MOST_CLASSES = 40


class Pictures:
    def __init__(self, stored: Stored, term: str | None) -> None:
        report, curves = orjson.loads(stored.report), orjson.loads(stored.curves)
        self.stored, self.term = stored, term
        self.model, self.report, self.plane = stored.model, report, curves["plane"]
        self.curves = curves["validation"] or curves["train"]
        self.metrics = report["metrics"]["validation"] or report["metrics"]["train"]
        self.classes = [label(value, 18) for value in report["classes"]]
        self.binary = len(self.classes) == 2

    @cached_property
    def effects(self) -> dict[str, Any]:
        return effects(self.model, self.stored.estimates.rows, self.report["drivers"])

    def effect(self, axes: Axes) -> None:
        """Without a term, the strongest."""
        found = {effect["term"]: effect for effect in self.effects["effects"]}
        names = Header(tuple(found))
        if (index := names.find(self.term) if self.term else 0) is None or not found:
            known = listing(names.names) or "none"
            detail = f"The model has no effect {quote(self.term)}; it has {known}."
            raise NotFoundError("unknown_plot", detail)
        draw_effect(axes, found[names.names[index]], self.classes[-len(self.model.coefficients) :])

    def loss(self, axes: Axes) -> None:
        history = self.report["training"]["history"]
        epochs = [entry["epoch"] for entry in history]
        for key, name, colour in (
            ("train_loss", "training", BLUE),
            ("validation_loss", "held out", ORANGE),
        ):
            if history[0][key] is not None:
                marker = "o" if len(history) < 40 else None
                axes.plot(
                    epochs,
                    [entry[key] for entry in history],
                    color=colour,
                    label=name,
                    marker=marker,
                    ms=3,
                )
        unit = "iteration" if self.report["training"]["options"]["solver"] == "auto" else "epoch"
        axes.set(xlabel=unit, ylabel="mean cross-entropy")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()

    def odds(self, axes: Axes) -> None:
        """The strongest drivers first. Numbers count per standard deviation, to be compared."""
        deviations = {feature["name"]: feature["deviation"] for feature in self.report["features"]}
        ranks = {driver["term"]: rank for rank, driver in enumerate(self.report["drivers"] or ())}
        common = {
            (effect["term"], level): count
            for effect in self.effects["effects"]
            if effect["rows"] and len(effect["features"]) == 1
            for level, count in zip(effect["values"], effect["rows"], strict=True)
        }
        by_driver: dict[str, list[tuple[Any, ...]]] = {}
        for term in self.report["coefficients"]:
            if (feature := term["feature"]) is not None and term["estimate"] is not None:
                step = deviations[feature] or 1.0 if term["term"] in deviations else 1.0
                ends = [
                    math.log(end) * step if (end := term[f"odds_ratio_{side}"]) else math.nan
                    for side in ("low", "high")
                ]
                name = label(term["term"], 26) + (
                    "" if self.binary else f" → {label(term['class'], 10)}"
                )
                size = abs(term["estimate"] * step) * common.get((feature, term["level"]), 1)
                by_driver.setdefault(feature, []).append(
                    (size, term["estimate"] * step, *ends, name)
                )
        runs = sorted(by_driver.items(), key=lambda item: (ranks.get(item[0], 0), -max(item[1])[0]))
        rows = [row[1:] for _, own in runs for row in own]
        shown = [row[1:] for _, own in runs for row in sorted(own, reverse=True)[:MOST_PER_DRIVER]]
        shown = shown[:MOST_TERMS][::-1]
        for place, (*logs, _) in enumerate(shown):
            ratio, low, high = np.exp(np.clip(logs, -30, 30))
            axes.plot([low, high], [place, place], color=GREY)
            axes.plot(ratio, place, "o", color=ORANGE if ratio > 1 else BLUE)
        axes.axvline(1, color=GREY, lw=0.8)
        against = "" if self.binary or self.model.one_vs_rest else f" against {self.classes[0]}"
        part = f"; {len(shown)} of {len(rows):,}" if len(rows) > len(shown) else ""
        axes.set(
            xscale="log", xlabel=f"odds ratio{against}{part}", ylim=(-0.7, max(len(shown), 1) - 0.3)
        )
        low, high = np.log10(axes.get_xlim())
        if high - low < 2.5:
            steps = (1, 2, 5) if high - low > 0.8 else (1, 1.2, 1.5, 2, 3, 5, 7, 8.5)
            ticks = [step * 10.0**power for power in range(-3, 3) for step in steps]
            axes.set_xticks([tick for tick in ticks if low <= math.log10(tick) <= high])
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_yticks(range(len(shown)), [row[-1] for row in shown], size=8.5)
        axes.grid(axis="y", color="#eceef1")

    def roc(self, axes: Axes) -> None:
        few = 2 < len(self.classes) <= 8
        for name, points in list(zip(self.classes, self.curves["roc"], strict=False))[
            :MOST_CLASSES
        ]:
            style: Any = (
                {"label": f" {name}"}
                if few
                else {"color": BLUE, "alpha": 1 if self.binary else 0.4}
            )
            axes.plot(*np.reshape(points, (-1, 2)).T, **style)
        _unit_square(axes, "false positive rate", "true positive rate")
        if few:
            axes.legend(loc="lower right")

    def calibration(self, axes: Axes) -> None:
        bins = self.curves["calibration"]
        predicted, observed, rows = (
            np.array([b[key] for b in bins]) for key in ("predicted", "observed", "rows")
        )
        axes.plot(predicted, observed, color=BLUE, lw=1)
        axes.scatter(predicted, observed, 12 + 160 * rows / rows.max(), BLUE, clip_on=False)
        of = self.classes[1] if self.binary else "the predicted class"
        _unit_square(axes, f"probability of {of}", "how often it was so")

    def confusion(self, axes: Axes) -> None:
        counts = np.array(self.metrics["confusion_matrix"], float)[:MOST_CLASSES, :MOST_CLASSES]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
        places, names = np.arange(len(counts)), self.classes[:MOST_CLASSES]
        axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1.15)
        for (row, column), count in np.ndenumerate(counts if len(counts) <= 10 else counts[:0]):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(
                column,
                row,
                f"{count:,.0f}",
                ha="center",
                va="center",
                color=colour,
                size=11 - len(counts) / 3,
            )
        size, crowded = (9 if len(names) <= 12 else 6.5), len(names) * max(map(len, names)) > 45
        axes.set_xticks(places, names, size=size, rotation=90 * crowded)
        axes.set_yticks(places, names, size=size)
        axes.set(xlabel="predicted", ylabel="true", ylim=(len(names) - 0.5, -0.5))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)

    def scores(self, axes: Axes) -> None:
        names = self.classes if self.binary else ["predicted wrongly", "predicted rightly"]
        colours = (BLUE, ORANGE) if self.binary else (ORANGE, BLUE)
        for counts, name, colour in zip(self.curves["histogram"], names, colours, strict=True):
            axes.stairs(
                counts,
                np.linspace(0, 1, len(counts) + 1),
                fill=True,
                alpha=0.35,
                color=colour,
                label=f" {name}",
            )
            axes.stairs(counts, np.linspace(0, 1, len(counts) + 1), color=colour, lw=1.3)
        if self.binary:
            threshold = self.report["threshold"]
            axes.axvline(threshold, color="black", lw=1, ls="--", label=f" threshold {threshold:g}")
        of = self.classes[1] if self.binary else "the predicted class"
        axes.set(xlabel=f"probability of {of}", ylabel="rows", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        _legend_above(axes)

    def boundary(self, axes: Axes) -> None:
        if self.plane is None:
            raise NotFoundError(
                "unknown_plot", "Only a model of two number features has this plot."
            )
        model, counts = self.model, np.array(self.plane["counts"], float)
        xs, ys = (np.linspace(low, high, 300) for low, high in self.plane["ranges"])
        grid = np.column_stack([axis.ravel() for axis in np.meshgrid(xs, ys)])
        scores = model.score(
            Table(named(tuple(self.plane["features"])), grid), model.schema.markers
        ).scores
        palette = (
            [BLUE, ORANGE]
            if self.binary
            else [mpl.colormaps["tab20"]((2 * i + i // 10) % 20) for i in range(len(counts))]
        )
        extent = (xs[0], xs[-1], ys[0], ys[-1])
        regions = decide(scores, model.threshold).reshape(len(ys), len(xs))
        axes.imshow(
            regions,
            ListedColormap(palette),
            vmin=-0.5,
            vmax=len(counts) - 0.5,
            alpha=0.16,
            extent=extent,
            origin="lower",
            aspect="auto",
        )
        for own, name, colour in zip(counts, self.classes, palette, strict=True):
            x, y = (np.array(own.nonzero()) + 0.5) / len(own)
            sizes = 6 + 30 * np.sqrt(own[own > 0] / counts.max())
            axes.scatter(
                xs[0] + x * np.ptp(xs),
                ys[0] + y * np.ptp(ys),
                sizes,
                color=colour,
                alpha=0.7,
                lw=0,
                label=f" {name}",
            )
        axes.set(
            xlabel=label(self.plane["features"][0], 40),
            ylabel=label(self.plane["features"][1], 40),
        )
        if len(counts) <= 8:
            _legend_above(axes)


def draw(context: Context, call: Call) -> Reply:
    stored = context.registry.read(call.extras["model"], int(call.extras["version"]))[2]
    pictures = Pictures(stored, call.extras.get("term"))
    picture: Callable[[Axes], None] = getattr(pictures, call.extras["plot"])
    out = io.BytesIO()
    with (
        mpl.rc_context(STYLE),
        warnings.catch_warnings(action="ignore"),
    ):  # glyphs are the browser's
        figure = Figure((5, 3.8), layout="constrained")
        picture(figure.subplots())
        figure.savefig(out, format="svg", metadata={"Date": None})
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    return Reply([out.getvalue()], "image/svg+xml", {"Content-Security-Policy": policy})


def _unit_square(axes: Axes, x: str, y: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls="--")
    axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _legend_above(axes: Axes) -> None:
    axes.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=3,
        fontsize=8.5,
        handletextpad=0.2,
        columnspacing=1,
    )
