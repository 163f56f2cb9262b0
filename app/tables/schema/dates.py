"""Dates and times as people write them, to seconds since 1970 in UTC.

A spelling is the order of a date's fields, "ymd", "dmy" or "mdy"; "serial" for a spreadsheet's
day numbers; or else a pattern for strptime.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from app.errors import BadInputError, quote
from app.tables.cells import bare, is_plain

_MONTH_NAMES = """
    january januar janner janvier enero gennaio janeiro januari
    february februar fevrier febrero febbraio fevereiro februari
    march marz mrz mars marzo marco maart mrt
    april avril abril aprile
    may mai mayo maggio maio mei
    june juni juin junio giugno junho
    july juli juillet julio luglio julho
    august aout agosto augustus
    september septembre septiembre settembre setembro
    october oktober octobre octubre ottobre outubro
    november novembre noviembre novembro
    december dezember decembre diciembre dicembre dezembro
"""
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES.strip().splitlines(), 1)
    for name in names.split()
    for length in (3, 4, 5, len(name))
    if name[:length] != "jui"  # French June and July both begin so
}
_CENTURY_TURN = 69
"""Two-digit years from here up are 19xx and the others 20xx, as POSIX has it."""

_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d([.,]\d+)?))? ?((?P<half>[ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?((?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_FIELD = r"(\d{1,4}|[a-z]{3,10})(?:st|nd|rd|th|er)?"
_BETWEEN = r"(?: de |[-/.,年月 ]{1,3})"
_DATE = re.compile(
    rf"(?:[a-z]{{2,10}}\.?,? )??{_FIELD}{_BETWEEN}{_FIELD}{_BETWEEN}{_FIELD}[日.]?"
    rf"(?:(?:t|,? +){_TIME})?"
)
_RUN_TOGETHER = re.compile(r"(\d\d)([a-z]{3})(\d\d(?:\d\d)?)(?::(?=\d))?")  # SAS's 31JAN2024
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d))?(?!\d)")
_YEAR_AND_MONTH = re.compile(r"\d{4}-\d\d")
_DIGIT = re.compile(r"\d")
_Y, _M, _D = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_FIRST_M, _FIRST_D = r"([1-9]|1[0-2])", r"([1-9]|[12]\d|3[01])"  # a number has no leading zero
_COMPACT_DATES = [
    (re.compile(rf"{_Y}{_M}{_D}(([01]\d|2[0-3])([0-5]\d){{0,2}})?"), 2),
    (re.compile(_FIRST_D + _M + _Y), 6),
    (re.compile(_FIRST_M + _D + _Y), 6),
    (re.compile(_Y + _M), 13),
    (re.compile(rf"\d\d{_M}{_D}"), math.inf),
]
"""Each with how many different values must fit it to rule out chance, unless the name helps."""
SERIAL_DAYS = range(20_000, 60_000)
"""A spreadsheet counts days from 1900; these run from 1954 to 2064."""
ORDERS, SERIAL = ("ymd", "dmy", "mdy"), "serial"
_SERIAL_1970 = 25_569
_NO_DATE = (0, 99991231, 99999999)
_LOWEST_COMPACT = 100_000
_TIME_ALONE = re.compile(_TIME)
_LONGEST = 64
"""Characters; the longest spelling, with weekday, month name, microseconds and zone, is shorter."""


def learn_spelling(texts: Sequence[str], column: str) -> str:
    """The one spelling that reads all these texts."""
    readings = {order: [_seconds(text, order) for text in texts] for order in ORDERS}
    fitting = {order: values for order, values in readings.items() if None not in values}
    if not fitting:
        nearest = min(readings.values(), key=lambda values: values.count(None))
        detail = (
            f"{quote(column)} holds {quote(texts[nearest.index(None)])}, which is no date, or is "
            "not spelt as the others are. Mend it, or set `date_format`."
        )
        raise BadInputError("not_a_date", detail)
    if all(re.match(r"\s*\d+\.\d+\.", text) for text in texts) and "dmy" in fitting:
        fitting.pop("mdy", None)  # those who write dots put the day first
    # 31/01/24 could be a day of 2031. But dates lie close, and days taken for years do not.
    for order in {"dmy", "mdy"} & fitting.keys():
        if "ymd" in fitting and _span(fitting["ymd"]) > _span(fitting[order]):
            del fitting["ymd"]
    (order, values), *others = fitting.items()
    for _, rival in others:
        if rival != values:
            text = next(t for t, a, b in zip(texts, values, rival, strict=True) if a != b)
            detail = (
                f"In {quote(column)}, day, month and year cannot be told apart, as in "
                f"{quote(text)}. Set `date_format`, for example to %d/%m/%Y."
            )
            raise BadInputError("ambiguous_date", detail, [(["date_format"], "Needed.")])
    return order


def to_seconds(text: str, spelling: str) -> float:
    """ISO 8601 is read under every spelling. A time with no zone is UTC. Raises ValueError."""
    if "%" in spelling:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text.strip(), spelling)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if spelling == SERIAL and are_serial_days([text]):
        return float(round((float(text) - _SERIAL_1970) * 86_400))
    seconds = _seconds(text, spelling if spelling in ORDERS else "")
    if seconds is None:
        raise ValueError("not a date in this spelling")
    return seconds


def is_date_or_time(text: str) -> bool:
    """A bare month such as 2024-01 does not count, as it may be a season or a cohort."""
    if not _DIGIT.search(text) or _YEAR_AND_MONTH.fullmatch(text):
        return False
    dated = any(_seconds(text, order) is not None for order in ORDERS)
    return dated or bool(_TIME_ALONE.fullmatch(bare(text)))


def are_serial_days(texts: Sequence[str]) -> bool:
    return all(
        is_plain(text) and SERIAL_DAYS.start <= float(text) < SERIAL_DAYS.stop for text in texts
    )


def are_compact_dates(numbers: Sequence[int], named_so: bool) -> bool:
    """Whether these different whole numbers are all dates such as 20240131, in one spelling."""
    texts = [str(number) for number in numbers if number not in _NO_DATE]
    return any(
        len(texts) >= (1 if named_so else fewest) and all(map(pattern.fullmatch, texts))
        for pattern, fewest in _COMPACT_DATES
    )


def may_end_compact_dates(highest: float) -> bool:
    """A quick test by a column's highest number."""
    if not (highest >= _LOWEST_COMPACT and highest.is_integer()):
        return False
    return highest in _NO_DATE or are_compact_dates([int(highest)], True)


def _span(values: Sequence[float | None]) -> float:
    known = [value for value in values if value is not None]
    return max(known, default=0) - min(known, default=0)


def _seconds(text: str, order: str) -> float | None:
    found = _DATE.fullmatch(_spread(bare(text))) if len(text) <= _LONGEST else None
    if not found:
        return None
    fields = found.group(1, 2, 3)
    if fields[0].isdigit() and len(fields[0]) == 4:
        order = "ymd"
    elif order and not fields[0].isdigit():
        order = "mdy"
    elif order and not fields[1].isdigit() and (order == "mdy" or len(fields[2]) == 4):
        order = "dmy"
    try:
        year, month, day = (fields[order.index(letter)] for letter in "ymd")
        if len(year) not in (2, 4):
            return None
        century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_TURN else 2000
        date = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day), tzinfo=UTC)
        return (date + _time_of_day(found)).timestamp()
    except (ValueError, OverflowError):
        return None


def _spread(text: str) -> str:
    """With marks between the fields of the spellings that have none, and a month's first day."""
    if found := _COMPACT.match(text):
        time = " {}:{}:{}".format(*found.group(4, 5, 6)) if found[4] else ""
        return "-".join(found.group(1, 2, 3)) + time + text[found.end() :]
    if found := _RUN_TOGETHER.match(text):
        return f"{' '.join(found.groups())} {text[found.end() :].strip()}".strip()
    return f"{text}-01" if _YEAR_AND_MONTH.fullmatch(text) else text


def _time_of_day(found: re.Match[str]) -> timedelta:
    hour, minute, second, zone_hours, zone_minutes = (
        float((found[name] or "0").replace(",", "."))
        for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    if hour > (12 if found["half"] else 24) or minute > 59 or second >= 61:
        raise ValueError("no such time")
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    zone = timedelta(hours=zone_hours, minutes=zone_minutes) * (-1 if found["sign"] == "-" else 1)
    return timedelta(hours=hour, minutes=minute, seconds=second) - zone
