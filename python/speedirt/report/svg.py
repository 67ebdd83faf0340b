"""Renders plots as SVG, independently of the user's matplotlib settings."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

_FIGURE_SIZE = 4.5, 3.2  # keeps text at least 11 pixels high on a phone
_STYLE: dict[Any, Any] = {
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10.5,
    "svg.fonttype": "none",  # the browser renders the text, so any script is supported
    "svg.hashsalt": "speedirt",
    "figure.subplot.left": 0.14,  # close to the final layout
    "figure.subplot.right": 0.98,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "xtick.color": "#777777",
    "ytick.color": "#777777",
    "xtick.labelcolor": "#333333",
    "ytick.labelcolor": "#333333",
    "axes.titley": 1.0,  # skips the automatic title placement, which is slow
    "axes.formatter.useoffset": False,
}
_RC_PARAMS_LOCK = threading.Lock()  # rcParams are global to the process


def render_svg(plot: Callable[[Axes], object]) -> bytes:
    buffer = io.BytesIO()
    with _RC_PARAMS_LOCK, style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # This layout measures the text once, where the constrained one does so twice.
        figure = Figure(_FIGURE_SIZE, layout=TightLayoutEngine(pad=0.3))
        ax = figure.add_subplot()
        ax.locator_params(nbins=6)
        plot(ax)
        FigureCanvasSVG(figure).print_svg(  # type: ignore[no-untyped-call]
            buffer, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return buffer.getvalue()
