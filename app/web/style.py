"""What all plots share."""

from typing import Any

from app.options import Label
from app.tables.schema.labels import label_text

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a919c"

STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": "#4b5563",
    "ytick.color": "#4b5563",
    "legend.frameon": False,
}


def label(value: Label, most: int) -> str:
    text = "".join(c if c.isprintable() else " " for c in label_text(value))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
