"""The commands `collect` and `export`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from clusterlab.cli.common import (
    Commands,
    Lines,
    add_command,
    load_assignment,
    load_submitted_assignment,
    parse_positive_integer,
)
from clusterlab.core.errors import ConfigError, UsageError
from clusterlab.core.formatting import format_count, format_points
lazy from clusterlab.collection.collector import CollectionReport, collect_submissions
lazy from clusterlab.collection.submission_store import Outcome
lazy from clusterlab.core.archive import CONTROL_CHARACTER_PATTERN
lazy from clusterlab.core.times import load_zone
lazy from clusterlab.lms.registry import DEFAULT_ADAPTER
lazy from clusterlab.reporting.export import export_csv, export_sheet
lazy from clusterlab.reporting.export_sheet import ExportOptions
lazy from clusterlab.storage.grades import load_student_grades
lazy from clusterlab.storage.migrations import migrate_results


def add_commands(commands: Commands) -> None:
    purpose = "fill submitted/ from an LMS download or a directory of notebooks"
    command = add_command(commands, "collect", purpose, run_collect)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("download", type=Path, metavar="PATH", nargs="?")
    command.add_argument("--sheet", type=Path, help="Moodle's worksheet, for the times")
    command.add_argument("--timezone", help="the zone of the LMS's times, like Europe/London")
    command.add_argument("--encoding", metavar="NAME", help="of the file names, like gbk or cp850")
    command.add_argument(
        "--max-megabytes",
        type=parse_positive_integer,
        default=2000,
        help="the largest download, unpacked",
    )

    purpose = "write the grades as CSV, or fill in your LMS's grade sheet"
    command = add_command(commands, "export", purpose, run_export)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("--sheet", type=Path, help="the sheet that you exported from the LMS")
    command.add_argument("--column", help="the sheet's column to fill, if it is not clear")
    command.add_argument("--to", type=Path, help="default: a file in reports/")
    for flag, purpose in [
        ("--rescale", "scale the totals to the column's maximum"),
        ("--zero-missing", "write 0 for students who handed nothing in"),
        ("--replace", "replace the grades that an earlier export wrote"),
    ]:
        command.add_argument(flag, action="store_true", help=purpose)


def run_collect(options: Namespace) -> Lines:
    if not options.download and not options.sheet:
        raise UsageError("Give the PATH of the download, or --sheet to read only the times.")
    load = load_assignment if options.download else load_submitted_assignment
    assignment = load(options.assignment)
    course = assignment.course
    if course.get_directory("submitted") != course.root / "submitted":
        raise ConfigError("collect fills submitted/: remove the submitted_directory setting.")
    try:
        zone = load_zone(options.timezone) if options.timezone else None
    except ValueError as error:
        raise UsageError(f"--timezone: {error}.") from None
    with course.lock():
        migrate_results(assignment)
        report = collect_submissions(
            assignment,
            options.download,
            sheet_path=options.sheet,
            zone=zone,
            max_megabytes=options.max_megabytes,
            encoding=options.encoding,
        )
    return _remove_control_characters(format_collection(report))


def format_collection(report: CollectionReport) -> Iterator[str]:
    if adapter := report.adapter:
        counts = Counter(report.outcomes.values())
        details = ", ".join(
            f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome]
        )
        students = format_count(len(report.outcomes), "student")
        yield f"Collected {students} from {adapter.title}{': ' * bool(details)}{details}."
    outcomes = sorted(report.outcomes.items())
    if replaced := [student for student, outcome in outcomes if outcome is Outcome.REPLACED]:
        yield f"Replaced, with the earlier work in attempts/: {', '.join(replaced)}"
        if adapter is DEFAULT_ADAPTER:
            yield "Those now have no time and no late flag, so they count as on time."
    if older := [student for student, outcome in outcomes if outcome is Outcome.OLDER]:
        yield f"Older or damaged, so set aside in attempts/: {', '.join(older)}"
        yield "To use one after all, move its directory out of submitted/ and collect again."
    if times := report.sheet_times:
        known_times = list(filter(None, times.values()))
        late_count = sum(time.late for time in known_times)
        yield f"Read {format_count(len(known_times), 'time')} from the sheet: {late_count} late."
        if unknown := [student for student, time in times.items() if time is None]:
            yield f"The sheet has no certain row with a time for: {', '.join(unknown)}"
        if unreadable := [
            s for s, t in times.items() if t and not t.time and t.seconds_late is None
        ]:
            yield (
                "The sheet's time cannot be read; download it with the LMS set to English: "
                f"{', '.join(unreadable)}"
            )
    if report.has_zoneless_times:
        yield (
            "The LMS's times have no zone, and count as UTC unless c.LatePolicy gives one. "
            "To set it, add --timezone."
        )
    if report.without_notebook:
        yield (
            "No notebook; ask for the .ipynb file (in Colab: File > Download > Download .ipynb): "
            f"{', '.join(sorted(report.without_notebook))}"
        )
    if report.duplicates:
        yield (
            "Earlier attempts that were once collected as students; remove them from submitted/ "
            f"and with 'nbgrader db student remove --force': {', '.join(report.duplicates)}"
        )
    yield from report.notices
    yield from (f"Not collected: {path}: {why}." for path, why in sorted(report.skipped.items()))


def run_export(options: Namespace) -> Lines:
    for name in ("column", "rescale", "replace"):
        if vars(options)[name] and not options.sheet:
            raise UsageError(f"--{name} applies to an LMS's sheet. Give that with --sheet.")
    assignment = load_submitted_assignment(options.assignment)
    grades = load_student_grades(assignment)
    if options.sheet:
        settings = ExportOptions(
            options.column, options.rescale, options.zero_missing, options.replace
        )
        result = export_sheet(assignment, grades, options.sheet, settings, options.to)
        column, notices = result.column, result.notices
        cells = format_count(result.filled_count, "cell")
        summary = f"Wrote {result.path}: filled {cells} in {column.header!r}."
        if column.is_percentage:
            summary += " They are percentages: check them in the upload's preview."
        elif column.maximum is None:
            max_points = format_points(assignment.master.points)
            summary += f" The sheet states no maximum: check that it is {max_points}."
        elif options.rescale:
            summary += f" They are out of {format_points(column.maximum)}."
    else:
        table = export_csv(assignment, grades, options.to, zero_missing=options.zero_missing)
        counts, notices = f"{table.total_count} of {table.student_count}", table.notices
        summary = f"Wrote {table.path}: {counts} students have a total."
    lines = (
        f"{heading.replace('ASSIGNMENT', assignment.name)} ({len(items)}): {'; '.join(items)}"
        for heading, items in notices.items()
    )
    return _remove_control_characters([summary, *lines])


def _remove_control_characters(lines: Lines) -> list[str]:
    """Names from a download or a sheet must not drive the terminal."""
    return [CONTROL_CHARACTER_PATTERN.sub("?", line) for line in lines]
