"""Times as instructors type them."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

lazy from dateutil import parser

OFFSET_PATTERN = re.compile(
    r"(?:UTC|GMT|Z)?(?: ?(?P<sign>[+-]) ?(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?", re.I
)
# dateutil must not read the zone: it inverts the sign of UTC-5, and ignores that of UTC -5.
ZONED_TIME_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<local>.+?) \(?(?P<zone>[a-z]+(/[a-z][\w+-]*)+)\)?",
        r"(?P<local>.+?) ?\(?(?<![a-z])(?P<zone>(UTC|GMT|Z)( ?[+-] ?[\d:]+)?)\)?( \([a-z ]+\))?",
        # Only after a time of day is a hyphen a sign.
        r"(?P<local>.+(:\d\d(\.\d+)?|[ap]\.?m\.?|\dT\d+)) ?\(?(?P<zone>[+-][\d:]+)\)?( \(\w+\))?",
    )
]
MIDNIGHT_PATTERN = re.compile(r"midnight|(?<![\d:.])(12([:.]00)* ?a\.?m|24:00)", re.IGNORECASE)
YEAR_FIRST_PATTERN = re.compile(r"\d{4}")
NBGRADER_TIME_PATTERN = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? UTC")
MIN_OFFSET, MAX_OFFSET = timedelta(hours=-12), timedelta(hours=14)
MIN_YEAR = 1970
EXAMPLE = "2027-03-01 17:00 Europe/London"


def load_zone(name: str) -> tzinfo:
    """An IANA zone, or a fixed offset such as UTC-5, which is five hours behind UTC."""
    name = _normalize_text(name)
    if name and (match := OFFSET_PATTERN.fullmatch(name)):
        offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
        offset = -offset if match["sign"] == "-" else offset
        if MIN_OFFSET <= offset <= MAX_OFFSET:
            return timezone(offset)
    if match := re.fullmatch(r"Etc/GMT([+-])([1-9]\d?)", name, re.IGNORECASE):
        raise ValueError(
            f"{name!r} has an inverted sign: it means UTC{'-' if match[1] == '+' else '+'}"
            f"{match[2]}. Write that offset, or a zone such as Europe/London"
        )
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone such as Europe/London or UTC-5") from None


def parse_time(text: str, default_zone: tzinfo | None) -> datetime:
    """An aware time. A date alone means its last second. Raises ValueError if it is ambiguous."""
    if NBGRADER_TIME_PATTERN.fullmatch(text):  # Read for every submission, and much faster.
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    text, zone = _normalize_text(text), default_zone
    if match := next(filter(None, (p.fullmatch(text) for p in ZONED_TIME_PATTERNS)), None):
        text, zone = match["local"], load_zone(match["zone"])
    if MIDNIGHT_PATTERN.search(text):
        raise ValueError(f"{text!r} may be the start or the end of that day; write 00:00 or 23:59")
    # Two parses with different defaults and field orders agree only on a complete, clear date.
    first = _parse_local_time(text, datetime(2000, 1, 1), is_day_first=False)
    second = _parse_local_time(text, datetime(2004, 3, 3, 23), not YEAR_FIRST_PATTERN.match(text))
    # A two-digit year can also be a day or an hour.
    if first.date() != second.date() or first.year < MIN_YEAR or str(first.year) not in text:
        raise ValueError(f"the date in {text!r} is ambiguous; write it as in {EXAMPLE}")
    if zone is None:
        raise ValueError(f"{text!r} has no time zone; write it as in {EXAMPLE}")
    time = first.replace(tzinfo=zone)
    if first.hour != second.hour:
        return time.replace(hour=23, minute=59, second=59, fold=1)
    if time.utcoffset() != (later := time.replace(fold=1)).utcoffset():
        raise ValueError(
            f"a clock change in {zone} skips or repeats {text!r}; "
            f"give its offset, UTC{time:%:z} or UTC{later:%:z}, as the zone"
        )
    return time


def to_naive_utc(time: datetime) -> datetime:
    """The form in which nbgrader stores times."""
    return time.astimezone(UTC).replace(tzinfo=None)


def _normalize_text(text: str) -> str:
    """Text from a web page or a word processor has other spaces, dashes and minus signs."""
    text = re.sub("[\u2010-\u2015\N{MINUS SIGN}]", "-", unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


def _parse_local_time(text: str, default: datetime, is_day_first: bool) -> datetime:
    zones: list[str | int | None] = []
    try:
        time = parser.parse(
            text, default=default, dayfirst=is_day_first, tzinfos=lambda *zone: zones.extend(zone)
        )
    except ValueError, OverflowError:
        raise ValueError(f"{text!r} is not a date and an HH:MM time, as in {EXAMPLE}") from None
    if any(zone is not None for zone in zones):
        raise ValueError(f"the zone in {text!r} is ambiguous; write it as Europe/London or UTC-5")
    return time
