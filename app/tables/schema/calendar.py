"""A moment's place in the calendar, from its seconds since 1970 in UTC."""

import numpy as np

from app.core.arrays import Floats, Ints

HOUR, DAY, YEAR = 3_600, 86_400, 31_557_600.0

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
CYCLES = {
    "month": _MONTHS.split(),
    "weekday": _WEEKDAYS.split(),
    "hour": [f"{hour:02}:00" for hour in range(24)],
}
_THURSDAY = 3
"""The first day of 1970."""


def place_in(cycle: str, seconds: Floats) -> Ints:
    """From 0, or -1 for a gap."""
    gaps = np.isnan(seconds)
    whole = np.floor(np.where(gaps, 0.0, seconds)).astype(np.int64)
    if cycle == "month":
        count = whole.view("datetime64[s]").astype("datetime64[M]").view(np.int64)
    else:
        count = whole // DAY + _THURSDAY if cycle == "weekday" else whole // HOUR
    return np.where(gaps, -1, count % len(CYCLES[cycle]))


def iso(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00")
