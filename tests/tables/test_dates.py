import random
from datetime import UTC, datetime, timedelta

import pytest

from app.errors import BadInputError
from app.tables.schema.dates import learn_spelling, to_seconds

PATTERNS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y"),
    *("%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y", "%Y年%m月%d日", "%Y-%m"),
    *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%m/%d/%Y %I:%M %p", "%Y%m%d%H%M%S"),
    "%a, %d %b %Y %H:%M:%S GMT",
]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_spelling_is_learnt_and_read_as_strptime_reads_it(pattern):
    draw = random.Random(0)
    start = datetime(2021, 1, 1, tzinfo=UTC)
    texts = [(start + timedelta(days=draw.uniform(0, 900))).strftime(pattern) for _ in range(60)]
    spelling = learn_spelling(texts, "day")
    expected = [datetime.strptime(text, pattern).replace(tzinfo=UTC).timestamp() for text in texts]
    assert [to_seconds(text, spelling) for text in texts] == expected
    assert [to_seconds(text, pattern) for text in texts] == expected


@pytest.mark.parametrize("spelling", ["dmy", "mdy", "ymd", "%d/%m/%Y"])
def test_iso_is_read_under_every_spelling(spelling):
    assert to_seconds("1970-01-02T02:30:00+02:30", spelling) == 86_400
    assert to_seconds("1970-01-01 19:00-05", spelling) == 86_400


@pytest.mark.parametrize("text", ["2. März 1970", "2 de marzo de 1970", "March 2nd, 1970"])
def test_month_names(text):
    assert to_seconds(text, learn_spelling([text], "day")) == 60 * 86_400


@pytest.mark.parametrize(
    ("texts", "code", "shown"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous_date", "01/02/2024"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "not_a_date", "02/15/2024"),
        (["2024-02-28", "2024-02-30"], "not_a_date", "2024-02-30"),
        (["2024-02-28", "soon"], "not_a_date", "soon"),
    ],
)
def test_dates_with_no_single_reading_are_refused(texts, code, shown):
    with pytest.raises(BadInputError) as caught:
        learn_spelling(texts, "day")
    assert caught.value.code == code
    assert shown in caught.value.detail
    assert "date_format" in caught.value.detail
