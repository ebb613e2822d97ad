"""The entry point. Command modules import lazily, so that --help is immediate."""

import argparse
import io
import logging
import os
import sys

from clusterlab import __version__
from clusterlab.cli import build, collect, course, export, extend, grade, mark, report, status
from clusterlab.core.errors import CourseError
from clusterlab.core.formatting import escape_for_terminal

COMMAND_MODULES = (course, status, build, collect, grade, mark, extend, report, export)
VERBOSE_HELP = "log each step, and whole tracebacks"
logger = logging.getLogger("clusterlab")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="clusterlab", description="Build, collect, grade, mark and report on a course."
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("-v", "--verbose", action="store_true", help=VERBOSE_HELP)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMAND_MODULES:
        module.add_commands(commands)
    for command in commands.choices.values():
        command.add_argument(
            "-v", "--verbose", action="store_true", default=argparse.SUPPRESS, help=VERBOSE_HELP
        )
    return parser


def main() -> None:
    options = build_parser().parse_args()
    # Students' names need not fit the console's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("clusterlab: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if options.verbose else logging.WARNING)
    # jsonschema spends over a second loading this optional grammar, which notebooks never use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        for line in options.run(options):
            print(escape_for_terminal(line), flush=True)
    except KeyboardInterrupt:
        logger.error("stopped. Run the same command again to finish.")
        sys.exit(130)
    except BrokenPipeError:  # As after `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (CourseError, OSError, UnicodeError) as error:
        logger.error("%s", error, exc_info=options.verbose)
        sys.exit(1)
    except Exception as error:
        logger.error("unexpected %r. For the traceback, add -v.", error, exc_info=options.verbose)
        sys.exit(1)
