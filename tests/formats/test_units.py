import pytest

from scheduler.formats.durations import format_duration, parse_duration
from scheduler.formats.quantities import parse_cpu_milli, parse_memory_mib


@pytest.mark.parametrize(
    ("text", "seconds", "formatted"),
    [
        ("90s", 90, "90s"),
        ("45m", 2700, "45m"),
        ("12:00:00", 43200, "12h"),
        ("168h", 604800, "7d"),
        (" 1h 30m ", 5400, "90m"),
        ("0", 0, "0s"),
        ("1.5h", 5400, "90m"),
        ("1,5 Hours", 5400, "90m"),
        ("1H30M", 5400, "90m"),
        ("1 hour and 30 minutes", 5400, "90m"),
        ("2\xa0weeks\u200b", 1209600, "14d"),
        ("\uff19\uff10\uff53", 90, "90s"),
        ("2-12:00:00", 216000, "60h"),
        ("2 days, 12:00:00", 216000, "60h"),
    ],
)
def test_durations(text, seconds, formatted):
    assert parse_duration(text) == parse_duration(formatted) == seconds
    assert format_duration(seconds) == formatted


@pytest.mark.parametrize(
    ("text", "cause"),
    [("90", "needs a unit"), ("12:30", "hours or minutes"), ("99999d", "at most")]
    + [(text, "such as 90s") for text in ("", "-5s", "1,500s", "1:61:00", "5M")],
)
def test_a_bad_duration_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(text)


def test_quantities():
    assert [parse_cpu_milli(text) for text in ("4", "0.5", "250m", "1e1", "1u")] == [4000, 500, 250, 10000, 1]
    assert [parse_memory_mib(text) for text in ("54Gi", "1.5Gi", "1G", "1048576")] == [55296, 1536, 953, 1]


@pytest.mark.parametrize("text", ["", "-1", "8GB", "8 Gi", "1e999", "1,5"])
def test_a_bad_quantity_is_refused(text):
    with pytest.raises(ValueError, match="Kubernetes quantity"):
        parse_memory_mib(text)


def test_units_may_be_words():
    assert parse_duration("1 day 2 hours 30 min") == parse_duration("26h30m")
