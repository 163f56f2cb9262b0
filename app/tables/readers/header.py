"""Finding the header among a file's first rows: under a title, one cell short, or not there."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from app.errors import BadInputError, counted
from app.notes import Note
from app.options import ReadOptions
from app.tables.cells import MISSING, fold, tidy
from app.tables.names import Header, is_positional, loose, named, unnamed
from app.tables.numbers import is_number
from app.tables.words import SURVEY_CELL

SEARCHED_ROWS = 50
"""No title is longer."""
_SAMPLED_ROWS, _SAMPLED_CELLS = 20, 20_000
"""Enough to show what the rows are like, however wide they are."""
_FEWEST_ROW_NAMES = 6
"""Fewer distinct first cells may be chance, in a file whose rows are one cell too long."""

Row = Sequence[str]


class Top(NamedTuple):
    header: Header
    start: int
    """The index of the first row below the header."""
    notes: list[Note]


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells among the later rows, which are past any title."""
    return Counter(map(len, rows[len(rows) // 3 :])).most_common(1)[0][0]


def find_header(rows: Sequence[Row], expected: Collection[str], options: ReadOptions) -> Top:
    """`expected` are names that the caller or the model uses; they single out the header."""
    places = [index for index, row in enumerate(rows) if "".join(row).strip()]
    if not places:
        raise BadInputError("no_rows", "The file is empty.")
    filled = [list(map(tidy, rows[index])) for index in places]
    width = usual_width(filled)
    typical = max(map(_filled, filled[len(filled) // 2 :][:_SAMPLED_ROWS]))
    full = [i for i, row in enumerate(filled[:SEARCHED_ROWS]) if 2 * _filled(row) > typical] or [0]
    expected = options.feature_names or expected

    found = None
    if options.header is not False:
        naming = _by_names(filled, full, expected)
        found = (
            naming[0]
            if len(naming) == 1
            else _by_contents(filled, full, expected, options.header or bool(naming))
        )
        if naming and (found not in naming or _first_is_header(filled, naming[0], found)):
            found = naming[0]
    notes: list[Note] = []
    if found is None:
        # A sparse first row of a file without a header is a row like any other.
        above = next(i for i, row in enumerate(filled) if len(row) == width)
        header, start = unnamed(width), places[above]
        if any(map(is_number, (cell for row in filled[:above] if len(row) > 1 for cell in row))):
            above, start = 0, places[0]  # those are ragged rows, not a title
    else:
        above, start = found, places[found] + 1
        header = named(tuple(_aligned(filled[found], filled[found + 1 :], notes)))
    if above:
        message = f"Passed over {counted(above, 'row')} above the table, taken for a title."
        notes.append(Note("title_rows", message))
    if options.feature_names:
        header = header.renamed(options.feature_names)
    return Top(header, start, notes)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _by_names(rows: Sequence[Row], full: list[int], expected: Collection[str]) -> list[int]:
    """The rows that hold most of the names; a title or a row of group names may be among them."""
    names = {loose(name) for name in expected if not is_positional(name)}
    if not names:
        return []
    if all(map(is_number, names)):  # a row of data could hold these too
        return full[:1] if names <= set(rows[full[0]]) else []
    words = {name for name in names if not is_number(name)}
    return [
        i for i in full if 2 * len(words & set(loose("\0".join(rows[i])).split("\0"))) > len(words)
    ]


def _by_contents(
    rows: Sequence[Row], full: list[int], expected: Collection[str], told: bool | None
) -> int | None:
    first, later = rows[full[0]], rows[full[0] + 1 :] or rows[full[0] :]
    sample = later[len(later) // 2 :][: max(3, _SAMPLED_CELLS // len(first))]
    numeric = [j for j in range(len(first)) if _balance(row[j : j + 1] for row in sample) > 0]
    found = None
    for index in full:
        if _balance(rows[index][j : j + 1] for j in numeric) >= 0 or len(rows) == 1:
            break
        if found is None or not _is_survey_row(rows[index]):
            found = index
    if found is not None or told:
        return full[0] if found is None else found
    if numeric:
        return full[0] if _counts_up(first, later) else None
    if expected and all(map(is_positional, expected)):
        return None
    recurring = sum(any(row[j : j + 1] == [cell] for row in later) for j, cell in enumerate(first))
    return full[0] if len(rows) == 1 or 2 * recurring < len(first) else None


def _first_is_header(rows: Sequence[Row], first: int, later: int | None) -> bool:
    """Of two rows with the names, whether the first is the header, and no title. It is if data lie
    between them, or if the later one has a survey's questions."""
    if later is None or any(is_number(cell) for row in rows[first + 1 : later] for cell in row):
        return True
    asks = [any(map(SURVEY_CELL.fullmatch, rows[index])) for index in (first, later)]
    return asks == [False, True]


def _is_survey_row(row: Row) -> bool:
    return 2 * sum(1 for cell in row if SURVEY_CELL.fullmatch(cell)) > _filled(row)


def _balance(runs: Iterable[Row]) -> int:
    """Numbers less words."""
    cells = [cell for run in runs for cell in run if fold(cell) not in MISSING and cell != "."]
    return 2 * sum(map(is_number, cells)) - len(cells)


def _counts_up(first: Row, later: Sequence[Row]) -> bool:
    """Whether the row is the header 0, 1, 2, … that pandas writes."""
    cells = list(first[1:] if not first[0] else first)
    if len(cells) < 2 or cells != [str(number) for number in range(len(cells))]:
        return False
    fractions = any(
        is_number(cell) and not cell.lstrip("-").isdigit() for row in later for cell in row
    )
    if not first[0] or (len(cells) > 2 and fractions):
        return True
    detail = "The first row, 0, 1, …, could be names or data. Set `header` to true or false."
    raise BadInputError("ambiguous_header", detail, [(["header"], "Needed for this file.")])


def _aligned(names: Row, body: Sequence[Row], notes: list[Note]) -> Row:
    """The names, one for each cell of the rows below, where a known habit explains a difference."""
    width = usual_width(body) if body else len(names)
    if width < len(names) and not any(names[width:]):
        return names[:width]
    if width > len(names) and not any(cell for row in body for cell in row[len(names) :]):
        return [*names, *[""] * (width - len(names))]
    firsts = [row[0] for row in body]
    if (
        width == len(names) + 1 > 2
        and len(set(firsts)) == len(firsts) >= _FEWEST_ROW_NAMES
        and _like_row_names(firsts)
    ):
        message = "The header is one name short, so the first column is taken for row names."
        notes.append(Note("row_names", message, "column_1"))
        return ["", *names]
    return names


def _like_row_names(cells: Sequence[str]) -> bool:
    if all(cell.isascii() and cell.isdigit() and len(cell) < 18 for cell in cells):
        return len(cells) > _SAMPLED_ROWS or all(
            int(c) - int(cells[0]) == i for i, c in enumerate(cells)
        )
    return not any(map(is_number, cells))
