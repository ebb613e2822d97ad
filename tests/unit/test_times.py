"""Each spelling of a time gives the instant that its writer means, or is refused."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from clusterlab.core.times import load_zone, parse_time, to_naive_utc

DEFAULT_ZONE = ZoneInfo("Asia/Tokyo")


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("17:00 UTC-5", "17:00-05:00"),
        ("17:00 GMT+8", "17:00+08:00"),
        ("17:00 UTC+05:30", "17:00+05:30"),
        ("17:00 UTC+530", "17:00+05:30"),
        ("17:00 UTC-3:30", "17:00-03:30"),
        ("17:00 (UTC-05:00)", "17:00-05:00"),
        ("17:00 utc -5", "17:00-05:00"),
        ("17:00UTC - 5 ", "17:00-05:00"),
        ("17:00 UTC\N{MINUS SIGN}5", "17:00-05:00"),
        ("17:00 UTC\N{EN DASH}5", "17:00-05:00"),
        ("17：00（GMT＋8）", "17:00+08:00"),
        ("17:00 \N{MINUS SIGN}05:00", "17:00-05:00"),
        ("17:00:00 GMT-0500 (Eastern Standard Time)", "17:00-05:00"),
        ("17:00:00 -0500 (EST)", "17:00-05:00"),
        ("17:00:00.5-05:00", "17:00:00.5-05:00"),
        ("5pm-5", "17:00-05:00"),
        ("17:00Z", "17:00Z"),
        ("17:00 gmt", "17:00Z"),
        ("17:00 Etc/UTC", "17:00Z"),
        ("17:00 (America/Port-au-Prince)", "17:00-05:00"),
        ("UTC-5", "23:59:59-05:00"),
        ("- 11:00", "11:00+09:00"),
        ("5:00\N{NARROW NO-BREAK SPACE}PM", "17:00+09:00"),
        ("12pm", "12:00+09:00"),
        ("12:30am", "00:30+09:00"),
        ("1:12 am", "01:12+09:00"),
        ("17:24:00", "17:24+09:00"),
    ],
)
def test_spelling_gives_intended_instant(spelling, expected):
    actual = parse_time(f"2027-03-01 {spelling}", DEFAULT_ZONE)
    assert actual == datetime.fromisoformat(f"2027-03-01 {expected}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-03-01 17:00 Etc/GMT+5", "inverted sign: it means UTC-5"),
        ("2027-03-01 17:00 EST-5", "zone in .* is ambiguous"),
        ("2027-03-01 17:00 CET+1", "zone in .* is ambiguous"),
        ("2027-03-01-17-00-00", "zone in .* is ambiguous"),
        ("2027-03-01 17:00-18:00", "'-18:00' is not a time zone"),
        ("2027-03-01 17:00 UTC+25", "not a time zone"),
        ("2027-03-01 17:00 UTC+5.5", "HH:MM"),
        ("2027-03-01 17.00", "HH:MM"),
        ("2027-03-01 noon", "HH:MM"),
        ("2027-03-01 12am", "start or the end"),
        ("2027-03-01 12:00 A.M. UTC", "start or the end"),
        ("2027-03-01 midnight", "start or the end"),
        ("2027-03-01 24:00", "start or the end"),
        ("27-03-01", "date in .* is ambiguous"),
        ("March 1 17", "date in .* is ambiguous"),
        ("1 March 1700", "date in .* is ambiguous"),
        ("2027-03-14 02:30 America/New_York", "clock change.*UTC-05:00 or UTC-04:00"),
        ("2027-11-07 01:30 America/New_York", "clock change.*UTC-04:00 or UTC-05:00"),
    ],
)
def test_ambiguous_spelling_is_refused_with_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text, DEFAULT_ZONE)


def test_date_ends_after_repeated_hour():
    end_of_day = parse_time("2024-04-06 America/Santiago", None)
    assert to_naive_utc(end_of_day) == datetime(2024, 4, 7, 3, 59, 59)


def test_zone_setting_takes_offset():
    assert load_zone("UTC-5").utcoffset(None) == timedelta(hours=-5)
