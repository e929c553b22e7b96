"""A run's figures. They never touch pyplot's global state."""

import io
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from neuroevo.data.problems.dataset import SPLITS, Schema
from neuroevo.networks.model import Model
from neuroevo.reports.predictions import Predictions
from neuroevo.state import ceil_div

COLOURS = dict(zip(SPLITS, ("#0072b2", "#e69f00", "#009e73"), strict=True))
MOST_POINTS, MOST_TARGETS, MOST_UNITS, MOST_CURVES = 5000, 4, 32, 10


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def new_figure(columns: int = 1, **grid: Any) -> tuple[Figure, list[Axes]]:
    # Fixed margins: a layout engine would draw everything twice.
    figure = Figure(figsize=(9, 4.5), dpi=100)
    margins = {"left": 0.1, "right": 0.97, "bottom": 0.13, "top": 0.92, "wspace": 0.3}
    axes = list(figure.subplots(1, columns, squeeze=False, gridspec_kw=margins | grid)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: str) -> str:
    """Users' text, which a pair of dollar signs would otherwise turn into mathematics."""
    return text.replace("$", r"\$")


def fit(table: Predictions, schema: Schema) -> Figure:
    targets = schema.targets[:MOST_TARGETS]
    figure, axes = new_figure(len(targets))
    draw = _confusion if schema.classes else _scatter if schema.kind == "table" else _signal
    for index, name in enumerate(targets):
        axes[index].set_title(plain(name))
        draw(axes[index], table, index, schema)
    return figure


def losses(history: np.ndarray, chosen: int, *, validates: bool) -> Figure:
    figure, (axes,) = new_figure()
    curves = {"population mean": (1, "0.6"), "best": (0, COLOURS["train"])}
    if validates:
        curves["best, in validation"] = (2, COLOURS["validation"])
    for label, (column, colour) in curves.items():
        axes.plot(history[:, column], color=colour, label=label, linewidth=1)
    axes.axvline(chosen, color="k", linestyle=":", linewidth=1, label="the model")
    axes.set(xlabel="generation", ylabel="loss")
    loss_scale(axes, history[:, :2])
    axes.legend(frameon=False, loc="upper right")
    return figure


def episode(names: list[str], table: np.ndarray) -> Figure:
    """`table` has the step, the observations, the actions and the cost so far."""
    figure = Figure(figsize=(9, 6), dpi=100)
    margins = {"left": 0.09, "right": 0.83, "bottom": 0.08, "top": 0.97, "hspace": 0.12}
    panels = figure.subplots(3, 1, sharex=True, height_ratios=(2, 1, 1), gridspec_kw=margins)
    acting = next(place for place, name in enumerate(names) if name.startswith("action"))
    columns = (range(1, acting), range(acting, len(names) - 1), [len(names) - 1])
    for axes, title, own in zip(
        panels, ("observed", "action", "cost so far"), columns, strict=True
    ):
        for column in own[:MOST_CURVES]:
            axes.plot(table[:, 0], table[:, column], linewidth=1.2, label=plain(names[column][:16]))
        axes.set_ylabel(title)
        axes.spines[["top", "right"]].set_visible(False)
        if len(own) > 1:
            axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    panels[-1].set_xlabel("step")
    return figure


def loss_scale(axes: Axes, values: np.ndarray) -> None:
    """Logarithmic where that is possible, with plain labels, which draw far faster than powers."""
    values = values[np.isfinite(values)]
    if len(values) and values.min() > 0 and values.max() > 10 * values.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()


def topology(model: Model, schema: Schema) -> Figure:
    figure, (axes,) = new_figure()
    sizes = model.topology.sizes
    heights = [(np.arange(min(size, MOST_UNITS)) + 0.5) / -min(size, MOST_UNITS) for size in sizes]
    for depth, ((left, right), (weights, _)) in enumerate(
        zip(pairwise(heights), model.layers(), strict=True)
    ):
        drawn = weights[: len(right), : len(left)].ravel()
        ends = [((depth, start), (depth + 1, end)) for end in right for start in left]
        colours = np.where(drawn > 0, COLOURS["train"], COLOURS["validation"]).tolist()
        widths = 0.1 + 2.4 * np.abs(drawn) / (np.abs(drawn).max() or 1)
        axes.add_collection(LineCollection(ends, colors=colours, linewidths=widths, alpha=0.7))
    for depth, column in enumerate(heights):
        axes.plot(
            [depth] * len(column), column, "o", markersize=8, color="0.3", markerfacecolor="w"
        )
    outputs = schema.classes or schema.targets
    for depth, names, side, gap in (
        (0, schema.features, "right", -9),
        (len(sizes) - 1, outputs, "left", 9),
    ):
        for name, height in zip(names, heights[depth], strict=False):
            axes.annotate(
                plain(name[:16]),
                (depth, height),
                (gap, 0),
                textcoords="offset points",
                ha=side,
                va="center",
                size=8,
            )
    cut = f"; the first {MOST_UNITS} units of a layer" if max(sizes) > MOST_UNITS else ""
    axes.set_title(f"{model.topology}: positive weights in blue, negative in orange{cut}")
    axes.margins(x=0.08)
    axes.set_axis_off()
    return figure


def _signal(axes: Axes, table: Predictions, target: int, schema: Schema) -> None:
    steps = np.arange(len(table.labels))
    axes.plot(table.actual[target], color="0.6", linewidth=1, label="actual")
    for split, colour in COLOURS.items():
        if (own := table.splits == split).any():
            label = f"network, {split}"
            axes.plot(
                steps[own], table.predicted[target, own], color=colour, linewidth=1.2, label=label
            )
    labels = table.labels
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: labels[int(x)] if 0 <= x < len(labels) else "")
    )
    axes.legend(frameon=False, loc="upper left", ncols=4)
    axes.margins(y=0.12)


def _scatter(axes: Axes, table: Predictions, target: int, schema: Schema) -> None:
    stride = ceil_div(len(table.labels), MOST_POINTS)
    for split, colour in COLOURS.items():
        if (own := table.splits == split).any():
            points = table.actual[target, own][::stride], table.predicted[target, own][::stride]
            axes.plot(*points, ".", color=colour, markersize=3, label=split)
    extent = table.actual[target].min(), table.actual[target].max()
    axes.plot(extent, extent, color="0.6", linewidth=1)
    axes.set(xlabel="actual", ylabel="network" if target == 0 else "")
    axes.legend(frameon=False, loc="upper left")


def _confusion(axes: Axes, table: Predictions, target: int, schema: Schema) -> None:
    split = next(name for name in reversed(SPLITS) if name in table.splits)
    own, classes = table.splits == split, len(schema.classes)
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (table.actual[target, own], table.predicted[target, own]), 1)
    axes.imshow(counts, cmap="Blues")
    axes.set(xlabel=f"network, on {split} rows", ylabel="actual")
    if classes <= 12:
        names = [plain(name[:12]) for name in schema.classes]
        axes.set_xticks(range(classes), names, size=7)
        axes.set_yticks(range(classes), names, size=7)
        for (row, column), count in np.ndenumerate(counts):
            colour = "w" if count > counts.max() / 2 else "k"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
