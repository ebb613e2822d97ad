"""The supported systems. To add one, write its adapter and list it in ADAPTERS."""

from pathlib import Path

from clusterlab.core.errors import UsageError
from clusterlab.core.table import read_table_views
from clusterlab.lms import blackboard, brightspace, canvas, directory, gradescope, ilias, moodle
from clusterlab.lms.adapter import Adapter, Download, Upload
from clusterlab.lms.grade_sheet import GradeSheet

# The first of two that fit equally well is taken.
ADAPTERS: list[Adapter] = [
    gradescope.GradescopeAdapter(),
    blackboard.BlackboardAdapter(),
    brightspace.BrightspaceAdapter(),
    canvas.CanvasAdapter(),
    moodle.MoodleAdapter(),
    ilias.IliasAdapter(),
]
DEFAULT_ADAPTER = directory.DirectoryAdapter()


def get_adapter(name: str) -> Adapter:
    return next((adapter for adapter in ADAPTERS if adapter.name == name), DEFAULT_ADAPTER)


def parse_download(download: Download) -> tuple[Adapter, list[Upload]]:
    """Read the download in the one layout that most of its work follows."""
    notebook_count = sum(member.is_notebook for member in download.members)
    best_score, best = (0, 0), None
    for adapter in ADAPTERS:
        uploads = list(adapter.parse_download(download))
        matched_count = sum(upload.member.is_notebook for upload in uploads)
        score = (matched_count, len(uploads))
        if len(uploads) >= notebook_count - matched_count and score > best_score:
            best_score, best = score, (adapter, uploads)
    return best or (DEFAULT_ADAPTER, list(DEFAULT_ADAPTER.parse_download(download)))


def read_grade_sheet(path: Path) -> GradeSheet:
    sheet_classes = {a.name: a.sheet_class for a in ADAPTERS if a.sheet_class} | {"": GradeSheet}
    for view in read_table_views(path):
        if sum(map(bool, view.header.cells)) > 1 and view.body:
            for lms, sheet_class in sheet_classes.items():
                if sheet := sheet_class.recognize(view):
                    sheet.lms = lms
                    return sheet
    titles = ", ".join(adapter.title for adapter in ADAPTERS if adapter.sheet_class)
    raise UsageError(
        f"Found no students in {path}. Use the sheet that the LMS exports ({titles}), or one "
        "with a column headed ID, Username or Email and a row for each student."
    )
