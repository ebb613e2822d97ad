"""The command `mark`."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
lazy import asyncio
lazy import tempfile
lazy import threading
lazy import webbrowser

from clusterlab.cli.common import (
    Commands,
    Lines,
    add_command,
    conclude,
    load_submitted_assignment,
    parse_positive_integer,
    resolve_submitters,
)
from clusterlab.core.errors import UsageError
from clusterlab.core.formatting import format_count, format_points
lazy from clusterlab.core.course import Course
lazy from clusterlab.marking.messages import Change, Mark, SaveResult
lazy from clusterlab.marking.server import MarkingServer
lazy from clusterlab.marking.session import MarkingSession, start_session
lazy from clusterlab.marking.shares import ShareRequest, import_marks, read_marks_file, write_shares
lazy from clusterlab.records.grades import load_class_grades

MAX_QUOTED_COMMENT_LENGTH = 60


def add_commands(commands: Commands) -> None:
    purpose = "mark written answers in a browser, and settle what needs attention"
    command = add_command(commands, "mark", purpose, run_mark)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("--port", type=parse_positive_integer, help="the page's port on 127.0.0.1")
    command.add_argument("--no-browser", action="store_true", help="only print the page's address")
    sharing = command.add_argument_group("several markers")
    mode = sharing.add_mutually_exclusive_group()
    mode.add_argument(
        "--share",
        nargs="+",
        metavar="MARKER",
        help="divide the unmarked answers, and write one page for each marker in reports/",
    )
    mode.add_argument(
        "--import",
        dest="import_paths",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="apply the marks that shares saved",
    )
    sharing.add_argument("--by", choices=["student", "question"], help="default: student")
    for option, noun in [("--question", "questions"), ("--student", "students")]:
        sharing.add_argument(
            option, nargs="+", action="extend", metavar="ID", help=f"share only these {noun}"
        )
    sharing.add_argument("--include-marked", action="store_true", help="share marked answers too")
    sharing.add_argument("--names", action="store_true", help="put students' names in the shares")


def run_mark(options: Namespace) -> Lines:
    filters = options.by, options.question, options.student, options.include_marked, options.names
    if any(filters) and not options.share:
        raise UsageError("--by, --question, --student, --include-marked and --names need --share.")
    session = start_session(load_submitted_assignment(options.assignment))
    if options.share:
        yield from run_share(session, options)
    elif options.import_paths:
        yield from run_import(session, options.import_paths)
    else:
        yield from run_server(session, options)
    # The settings and the master may have changed while the page was open.
    course = Course.find(session.assignment.course.root)
    yield from conclude(load_class_grades(course.get_assignment(session.assignment.name)))


def run_server(session: MarkingSession, options: Namespace) -> Lines:
    server = MarkingServer(session, options.port)
    yield f"Mark {session.assignment.name} at {server.url}"
    yield "Each change is saved at once. Press Ctrl+C to stop."
    directory = session.assignment.course.root / "reports"
    directory.mkdir(exist_ok=True)
    # Other users can read a browser's command line, so it gets a private file and not the token.
    with tempfile.TemporaryDirectory(prefix="mark-", dir=directory) as private_directory:
        if not options.no_browser:
            path = Path(private_directory, "open.html")
            path.write_text(f'<meta http-equiv="refresh" content="0; url={server.url}">', "utf-8")
            threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
        with suppress(KeyboardInterrupt):
            asyncio.run(server.serve())
    yield "Stopped."


def run_share(session: MarkingSession, options: Namespace) -> Lines:
    request = ShareRequest(
        options.share,
        options.by == "question",
        options.question or (),
        resolve_submitters(session.assignment, options.student or ()),
        options.include_marked,
        options.names,
    )
    for share in write_shares(session, request):
        yield f"Wrote {share.path} ({format_count(share.answer_count, 'answer')})"
    yield "A share holds model answers: send it to its marker only. Import the file that it saves."


def run_import(session: MarkingSession, paths: list[Path]) -> Lines:
    # One unreadable file stops the command before anything is applied.
    marks_files = [read_marks_file(session, path) for path in paths]
    for path, marks_file in zip(paths, marks_files, strict=True):
        report = import_marks(session, marks_file)
        yield (
            f"{path}: {format_count(report.saved_count, 'mark')} applied, "
            f"{report.unchanged_count} already there, {len(report.rejections)} not applied."
        )
        for change, result in report.rejections:
            yield f"  {format_rejection(session, report.marker, change, result)}"
        if report.outdated_count:
            yield (
                f"  {format_count(report.outdated_count, 'mark')} used an earlier scheme. "
                "The marking page offers to re-score."
            )


def format_rejection(
    session: MarkingSession, marker: str, change: Change, result: SaveResult
) -> str:
    grade = session.grades.get(change.submission)
    student = grade.student if grade else f"submission {change.submission[:6]!r}"
    cell = change.cell if change.cell in session.cells else repr(change.cell)
    line = f"{student}, {cell}: {result.reason}. {marker} gave {format_mark(change.mark)}"
    return f"{line}; the gradebook has {format_mark(result.state.mark)}." if result.state else line


def format_mark(mark: Mark) -> str:
    score = format_points(mark.rubric.score) if mark.rubric else "no score"
    return f"{score} with {mark.comment[:MAX_QUOTED_COMMENT_LENGTH]!r}" if mark.comment else score
