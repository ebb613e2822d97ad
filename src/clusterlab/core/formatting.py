"""Text forms that several stages share."""

import re
import shlex

# Control characters, and those that reverse the direction of text.
UNSAFE_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
MAX_LISTED_NAMES = 10


def format_points(points: float | None) -> str:
    """At most two decimals, without trailing zeros. None gives an empty string."""
    return "" if points is None else f"{points:z.2f}".rstrip("0").rstrip(".")


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_names(names: list[str]) -> str:
    listed, omitted_count = ", ".join(names[:MAX_LISTED_NAMES]), len(names) - MAX_LISTED_NAMES
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed


def format_command(*arguments: str) -> str:
    """A clusterlab command that is safe to paste into a shell, whatever a student's id holds."""
    words = (word if re.fullmatch(r"[\w.-]+", word) else shlex.quote(word) for word in arguments)
    return " ".join(["clusterlab", *words])


def escape_for_terminal(line: str) -> str:
    """Students' text must not move the cursor or start a line of its own."""
    return UNSAFE_CHARACTER_PATTERN.sub("?", line)
