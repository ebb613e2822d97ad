"""The commands `build` and `audit`."""

from argparse import Namespace

from clusterlab.cli.common import Commands, Lines, add_command, conclude_course, load_course
from clusterlab.core.errors import BuildError
from clusterlab.core.formatting import format_count, format_points
lazy from clusterlab.building.audit import AuditReport
lazy from clusterlab.nbgrader_adapter.pipelines import audit_assignment, build_assignment


def add_commands(commands: Commands) -> None:
    purpose = "make release/, solutions/ and the files to hand out"
    build = add_command(commands, "build", purpose, run_build)
    purpose = "try right styles, mistakes and mutants on the checks and the hidden tests"
    audit = add_command(commands, "audit", purpose, run_audit)
    audit.add_argument("--no-mutants", action="store_true", help="try only the catalogue")
    for command in (build, audit):
        command.add_argument("assignment", metavar="ASSIGNMENT", nargs="?", help="default: all")


def run_build(options: Namespace) -> Lines:
    assignments = load_course().select_assignments(options.assignment)
    for assignment in assignments:
        report = build_assignment(assignment)
        points, handouts = format_points(assignment.master.points), map(str, report.handouts)
        yield f"Built {assignment.name} ({points} points). Hand out {' or '.join(handouts)}"
        yield from report.list_notes()
    yield from conclude_course(assignments)


def run_audit(options: Namespace) -> Lines:
    fault_count = 0
    assignments = load_course().select_assignments(options.assignment)
    for assignment in assignments:
        report = audit_assignment(assignment, mutate=not options.no_mutants)
        yield from format_audit(assignment.name, report)
        fault_count += len(report.list_faults())
    if fault_count:
        raise BuildError(f"The audit found {format_count(fault_count, 'fault')}.")
    yield from conclude_course(assignments)


def format_audit(name: str, report: AuditReport) -> Lines:
    accepted_count = sum(result.is_passed for result in report.styles)
    caught_count = sum(not result.is_passed for result in report.mistakes)
    named_count = sum(result.named_mistake == result.variant.name for result in report.mistakes)
    yield (
        f"{name}: {accepted_count} of {len(report.styles)} right styles accepted, "
        f"{caught_count} of {len(report.mistakes)} mistakes caught, "
        f"{named_count} of {len(report.mistakes)} named"
    )
    if report.mutants or report.near_misses:
        near_miss_count = sum(not result.is_passed for result in report.near_misses)
        yield (
            f"{name}: {len(report.mutants) - len(report.survivors)} of {len(report.mutants)} "
            f"mutants caught, {near_miss_count} of {len(report.near_misses)} near misses caught"
        )
    if report.survivors:
        yield "These mutants earn full points. Add a hidden test for any that is wrong:"
        yield from (f"  {r.variant.function}, {r.variant.name}" for r in report.survivors)
    yield from (f"FAULT: {fault}" for fault in report.list_faults())
