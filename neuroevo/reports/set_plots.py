"""The figure of a front or an archive, beside the curve of its worth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from neuroevo.engine.sets import Archive, Front, SolutionSet
from neuroevo.reports.plots import COLOURS, MOST_POINTS, new_figure
from neuroevo.state import ceil_div

MOST_LINES = 500


def figure(found: SolutionSet, curves: dict[str, np.ndarray]) -> Figure:
    whole, (axes, beside) = new_figure(2, width_ratios=(2, 1))
    draw: Any = _heat_map if isinstance(found, Archive) else _front
    draw(axes, found)
    axes.set_title(f"The {found.KIND}: {len(found):,} solutions")
    name, curve = next(iter(curves.items()))
    beside.plot(curve, color=COLOURS["train"], linewidth=1.2)
    beside.set(xlabel="generation", title=name.replace("qd_", "QD "))
    return whole


def _front(axes: Axes, front: Front) -> None:
    losses, names = front.losses[:: ceil_div(len(front), MOST_POINTS)], front.names
    if losses.shape[1] > 3:
        return _parallel_axes(axes, front)
    if losses.shape[1] == 3:
        dots = axes.scatter(losses[:, 1], losses[:, 0], 14, losses[:, 2])
        axes.figure.colorbar(dots, ax=axes, label=names[2])
    else:
        axes.plot(losses[:, 1], losses[:, 0], ".", color=COLOURS["train"], label="training")
        if front.validation is not None:
            axes.plot(
                *front.validation.T[1::-1], "x", color=COLOURS["validation"], label="validation"
            )
            axes.legend(frameon=False)
    axes.set(xlabel=names[1], ylabel=names[0])
    return None


def _parallel_axes(axes: Axes, front: Front) -> None:
    low, span = front.losses.min(0), np.ptp(front.losses, axis=0)
    shares = ((front.losses - low) / np.where(span, span, 1))[:: ceil_div(len(front), MOST_LINES)]
    lines = [list(enumerate(each, start=1)) for each in shares]
    axes.add_collection(LineCollection(lines, array=shares[:, 0], linewidths=0.7, alpha=0.6))
    axes.autoscale()
    axes.set(xticks=range(1, len(low) + 1), xlabel="loss", ylabel="from its least to its most")


def _heat_map(axes: Axes, archive: Archive) -> None:
    """Of the first two measures. A cell shows the best along any others."""
    (low, high, _), losses = archive.grid, archive.heat_map
    losses = np.fmin.reduce(losses.reshape(*(*losses.shape, 1)[:2], -1), 2)
    vertical = (low[1], high[1]) if len(low) > 1 else (0, 1)
    extent = (low[0], high[0], *vertical)
    image = axes.imshow(losses.T, "viridis_r", aspect="auto", origin="lower", extent=extent)
    axes.figure.colorbar(image, ax=axes, label="loss")
    axes.set(xlabel=archive.names[1], ylabel="".join(archive.names[2:3]))
    axes.locator_params(nbins=5)
    axes.yaxis.set_visible(len(low) > 1)
