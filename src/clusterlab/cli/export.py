"""The command `export`."""

from argparse import Namespace
from pathlib import Path

from clusterlab.cli.common import Commands, Lines, add_command, conclude, load_submitted_assignment
from clusterlab.core.errors import UsageError
from clusterlab.core.formatting import format_count, format_points
lazy from clusterlab.records.grades import load_class_grades
lazy from clusterlab.reporting.export import export_csv, export_sheet, open_sheet
lazy from clusterlab.reporting.export_sheet import ExportOptions


def add_commands(commands: Commands) -> None:
    purpose = "write the grades as CSV, or fill in your LMS's grade sheet"
    command = add_command(commands, "export", purpose, run_export)
    command.add_argument("assignment", metavar="ASSIGNMENT")
    command.add_argument("--sheet", type=Path, help="the sheet that you exported from the LMS")
    command.add_argument("--column", help="the sheet's column to fill; it is remembered")
    command.add_argument("--to", type=Path, help="default: a file in reports/")
    for flag, purpose in [
        ("--rescale", "scale the totals to the column's maximum"),
        ("--zero-missing", "write 0 for students who handed nothing in"),
        ("--replace", "replace the grades that an earlier export wrote"),
    ]:
        command.add_argument(flag, action="store_true", help=purpose)


def run_export(options: Namespace) -> Lines:
    for name in ("column", "rescale", "replace"):
        if vars(options)[name] and not options.sheet:
            raise UsageError(f"--{name} applies to an LMS's sheet. Give that with --sheet.")
    assignment = load_submitted_assignment(options.assignment)
    sheet = open_sheet(assignment, options.sheet) if options.sheet else None
    grades, steps = load_class_grades(assignment), []
    if sheet:
        settings = ExportOptions(
            options.column, options.rescale, options.zero_missing, options.replace
        )
        result = export_sheet(grades, sheet, options.sheet, settings, options.to)
        column, notices, steps = result.column, result.notices, result.upload_steps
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
        table = export_csv(grades, options.to, zero_missing=options.zero_missing)
        counts, notices = f"{table.total_count} of {table.student_count}", table.notices
        summary = f"Wrote {table.path}: {counts} students have a total."
    yield summary
    for heading, items in notices.items():
        yield f"{heading.replace('ASSIGNMENT', assignment.name)} ({len(items)}): {'; '.join(items)}"
    *conclusion, next_step = conclude(grades)
    yield from conclusion
    if steps:
        yield "To upload it:"
    for number, step in enumerate(steps, 1):
        yield f"  {number}. {step.replace('ASSIGNMENT', assignment.name)}"
    yield next_step
