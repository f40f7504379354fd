"""What all figures share: their type, their grid of panels, their legend and their file."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from svdcl.files import Output, atomic
from svdcl.report.fonts import add_fallbacks

_STYLE: Any = {
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
    "pdf.fonttype": 42,  # conferences refuse the default, Type 3
    "pdf.use14corefonts": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
}
_TITLE_CHARACTERS = 14  # to the inch
_LABEL_CHARACTERS = 70
_MARGIN = 0.15  # inches


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `save` mends those, or says so once
        yield


def make_panels(
    titles: Sequence[str], width: float, height: float, most: int = 3
) -> tuple[Figure, list[Axes]]:
    """A grid of titled panels, each of this size in inches, and at `most` so many across."""
    down = -(-len(titles) // most)
    across = -(-len(titles) // down)
    figure = Figure(figsize=(width * across, height * down), layout="constrained")
    FigureCanvasAgg(figure)  # to measure text with
    wrapped = (_wrap(title, int(width * _TITLE_CHARACTERS)) for title in titles)
    return figure, [figure.add_subplot(down, across, place, title=t) for place, t in enumerate(wrapped, 1)]


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Below the panels, in as many columns as fit. The figure grows to hold it whole."""
    # The space keeps a label that starts with an underscore, which matplotlib would hide.
    labels = [f" {_wrap(label, _LABEL_CHARACTERS)}" for label in entries]
    width, height = figure.get_size_inches()
    for columns in range(min(len(labels), int(width * 1.2)), 0, -1):
        spacing: Any = {"columnspacing": 1.2, "handletextpad": 0.2, "handlelength": 2.6, "labelspacing": 0.35}
        legend = figure.legend(
            list(entries.values()),
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            **spacing,
        )
        wide, high = (pixels / figure.dpi for pixels in legend.get_window_extent().size)
        if wide + _MARGIN <= width or columns == 1:
            figure.set_size_inches(max(width, wide + _MARGIN), height + high)
            return
        legend.remove()


def label_log_axis(axis: Axis, unit: str) -> None:
    """matplotlib's own labels are mathtext, which is off."""
    low, high = axis.get_view_interval()
    steps = (1,) if high > 30 * low else (1, 2, 5) if high > 3 * low else (1, 1.5, 2, 3, 4, 5, 6, 8)
    axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    engineering = EngFormatter(unit=unit)
    axis.set_major_formatter(lambda value, _: engineering(value).replace("kB", "KB"))
    axis.set_minor_formatter(NullFormatter())


def save(figure: Figure, path: Path, kind: Output) -> None:
    add_fallbacks(figure)
    with atomic(path) as scratch:
        style = path.suffix.lower().lstrip(".")
        figure.savefig(scratch, format=style, dpi=200, metadata={"Creator": kind.mark})


def _wrap(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.split("\n"))
