"""The commands `collect` and `remove`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from clusterlab.cli.common import (
    Commands,
    Lines,
    add_command,
    conclude,
    load_assignment,
    load_submitted_assignment,
    parse_positive_integer,
)
from clusterlab.core.errors import ConfigError, UsageError
from clusterlab.core.formatting import format_command, format_count
lazy from clusterlab.collection.collector import (
    CollectOptions,
    collect_submissions,
)
lazy from clusterlab.collection.history import Outcome
lazy from clusterlab.collection.removal import RemovedUpload, remove_attempts, restore_attempts
lazy from clusterlab.collection.report import CollectionReport
lazy from clusterlab.core.late_policy import load_late_policy
lazy from clusterlab.core.times import load_zone, parse_time
lazy from clusterlab.records.grades import load_class_grades


def add_commands(commands: Commands) -> None:
    purpose = "fill submitted/ from an LMS download, a directory of notebooks or one student's file"
    command = add_command(commands, "collect", purpose, run_collect)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("download", type=Path, metavar="PATH", nargs="?")
    command.add_argument("--sheet", type=Path, help="Moodle's worksheet, for the times")
    command.add_argument("--student", metavar="WHO", help="PATH is this student's e-mailed work")
    command.add_argument("--submitted", metavar="TIME", help="with --student: when it was sent")
    command.add_argument("--timezone", help="the zone of the LMS's times, like Europe/London")
    command.add_argument("--encoding", metavar="NAME", help="of the file names, like gbk or cp850")
    command.add_argument(
        "--max-megabytes",
        type=parse_positive_integer,
        default=2000,
        help="the largest download, unpacked",
    )

    purpose = "set a student's current attempt aside, after a mistaken collect"
    command = add_command(commands, "remove", purpose, run_remove)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("students", metavar="STUDENT", nargs="+", help="an id, e-mail or name")
    command.add_argument("--undo", action="store_true", help="bring it back, with its marks")


def run_collect(options: Namespace) -> Lines:
    if not options.download and (options.student or not options.sheet):
        raise UsageError("Give the PATH of the download, or --sheet to read only the times.")
    if options.submitted and not options.student:
        raise UsageError("--submitted is the time of one student's work. Add --student WHO.")
    load = load_assignment if options.download else load_submitted_assignment
    assignment = load(options.assignment)
    if assignment.course.get_directory("submitted") != assignment.course.root / "submitted":
        raise ConfigError("collect fills submitted/: remove the submitted_directory setting.")
    try:
        zone = load_zone(options.timezone) if options.timezone else None
        time_zone = zone or load_late_policy(assignment).zone
        time = parse_time(options.submitted, time_zone) if options.submitted else None
    except ValueError as error:
        raise UsageError(f"Invalid option: {error}.") from None
    settings = CollectOptions(
        options.sheet, zone, options.max_megabytes, options.encoding, options.student, time
    )
    report = collect_submissions(assignment, options.download, settings)
    yield from format_collection(assignment.name, report)
    yield from conclude(load_class_grades(assignment))


def format_collection(name: str, report: CollectionReport) -> Iterator[str]:
    if report.source:
        counts = Counter(report.outcomes.values())
        details = ", ".join(
            f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome]
        )
        students = format_count(len(report.outcomes), "student")
        yield f"Collected {students} from {report.source}{': ' * bool(details)}{details}."
    remove_command = format_command("remove", name, "STUDENT")
    for outcome, heading, advice in [
        (Outcome.REPLACED, "Replaced, with the earlier work in attempts/", ""),
        (
            Outcome.OLDER,
            "Older or damaged, so set aside in attempts/",
            f"To use an older one after all, set the current one aside: {remove_command}",
        ),
        (
            Outcome.REMOVED,
            "Removed before, so not collected again",
            f"To bring one back: {remove_command} --undo",
        ),
    ]:
        if names := sorted(s for s, other in report.outcomes.items() if other is outcome):
            yield from filter(None, [f"{heading}: {', '.join(names)}", advice])
    if times := report.sheet_times:
        known_times = [time for time in times.values() if time and not time.is_reopened]
        late_count = sum(time.late for time in known_times)
        time_count = format_count(len(known_times), "time")
        yield f"Read {time_count} from the sheet: {late_count} late by their status."
        if unknown := [student for student, time in times.items() if time is None]:
            yield f"The sheet has no certain row with a time for: {', '.join(unknown)}"
        if reopened := [student for student, time in times.items() if time and time.is_reopened]:
            yield f"Reopened, so the sheet's time is not that of an upload: {', '.join(reopened)}"
        if unreadable := [
            s for s, t in times.items() if t and not t.time and t.seconds_late is None
        ]:
            yield (
                "The sheet's time cannot be read; download it with the LMS set to English: "
                f"{', '.join(unreadable)}"
            )
    if report.redated:
        yield (
            "The sheet gives a later time to the same files. Check that the download is newer "
            f"than the sheet's time, and not a copy of an old one: {', '.join(report.redated)}"
        )
    if report.uncollected:
        yield (
            "The sheet shows an upload that is not the collected one, so these have no total. "
            f"Download both again, and collect them together: {', '.join(report.uncollected)}"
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
        command = format_command("remove", name, *report.duplicates)
        yield f"Earlier attempts were once collected as students. To set them aside: {command}"
    yield from (notice.replace("ASSIGNMENT", name) for notice in report.notices)
    yield from (f"Not collected: {path}: {why}." for path, why in sorted(report.skipped.items()))


def run_remove(options: Namespace) -> Lines:
    assignment = load_assignment(options.assignment)
    if options.undo:
        students = restore_attempts(assignment, options.students)
        yield f"Brought back the work of {', '.join(students)}. Any later upload stays current."
    else:
        descriptions = {
            RemovedUpload.ONLY: "Moved the work of {} to attempts/. They have no other.",
            RemovedUpload.LATEST: "Moved the latest attempt of {} aside. The one before counts.",
            RemovedUpload.UNCOLLECTED: "Set aside the upload of {} that only the sheet shows.",
        }
        removals = remove_attempts(assignment, options.students)
        yield from (descriptions[removal].format(name) for name, removal in removals.items())
        yield f"To undo it: {format_command('remove', assignment.name, *removals, '--undo')}"
    yield from conclude(load_class_grades(assignment))
