"""The figures' common look. matplotlib's global settings are left as they were."""

import io
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from braffast.report.per_slide.painting import NEGATIVE_COLOUR, POSITIVE_COLOUR

POSITIVE, NEGATIVE = ("#" + bytes(colour).hex() for colour in (POSITIVE_COLOUR, NEGATIVE_COLOUR))
INK, MUTED, FAINT = "#1f2933", "#7b8794", "#e9ecef"
FONT = "DejaVu Sans"  # It ships with matplotlib.
# The rest of Okabe and Ito's colours, for colour-blind readers.
_COLOURS = (NEGATIVE, POSITIVE, "#009e73", "#cc79a7", "#d55e00", "#56b4e9", INK, MUTED)
_LINES = ("-", "--", "-.", ":")
# Text stays text, which an editor can change; a fixed salt gives the same bytes every time.
_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "braffast"}


def style_of(index: int) -> dict[str, str]:
    """Give one of several curves its colour and its line."""
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _LINES[index % len(_LINES)]}


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained", facecolor="white")


def new_axes(x_label: str, y_label: str, width: float = 3.5, height: float = 3.3) -> Axes:
    axes = new_figure(width, height).add_subplot(facecolor="white", axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=MUTED, linewidth=0.8)
    axes.grid(color=FAINT, linewidth=0.6)
    axes.tick_params(color=MUTED, labelcolor=INK, labelsize=9, length=3)
    axes.set_xlabel(x_label, color=INK, fontsize=10)
    axes.set_ylabel(y_label, color=INK, fontsize=10)
    return axes


def add_legend(axes: Axes, columns: int = 1) -> None:
    """Put the legend above the plot, where it hides nothing."""
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        fontsize=9,
        labelcolor=INK,
        borderaxespad=0,
        borderpad=0.1,
        handlelength=1.6,
        columnspacing=1.2,
    )


def drawable(text: str, otherwise: str, longest: int) -> str:
    """Give a user's name for a figure, unless it would not fit or the font lacks its letters."""
    font = get_font(findfont(FontProperties(family=[FONT])))
    fits = len(text) <= longest and all(font.get_char_index(ord(letter)) for letter in text)
    # A legend leaves out a name that starts with an underscore.
    return text if fits and text.isprintable() and text[:1] != "_" else otherwise


def rendered(axes: Axes, kind: str, synthetic: bool) -> bytes:
    """Give the figure that holds `axes` as an SVG or PNG file, the same bytes every time."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    if synthetic:
        figure.supxlabel("Synthetic data", x=0.99, ha="right", color=MUTED, fontsize=8)
    for text in figure.findobj(Text):
        text.set(usetex=False, parse_math=False, fontfamily=[FONT, "sans-serif"])
    file = io.BytesIO()
    with matplotlib.rc_context(_SVG_SETTINGS):
        figure.savefig(
            file,
            format=kind,
            dpi=130,
            facecolor="white",
            metadata={"Date": None} if kind == "svg" else None,
            # Pictures keep their proportions, so the layout cannot fit them to the figure.
            bbox_inches="tight" if axes.images else None,
        )
    return file.getvalue()
