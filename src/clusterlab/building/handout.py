"""What students get: the release as a zip, and as one notebook that unpacks its own files."""

import base64
import hashlib
import io
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

lazy import nbformat
lazy from nbgrader.utils import compute_checksum

from clusterlab.building.handout_state import list_handout_paths
from clusterlab.core.course import RUNTIME_DIRECTORY, Assignment
from clusterlab.core.files import write_atomically
from clusterlab.core.setup_cell import FIRST_LINE, LAST_LINE, SETUP_CELL_ID
lazy from clusterlab.runtime.unpacking import format_status

# A test keeps docs/students.md equal to this file.
STUDENT_GUIDE = Path(__file__).with_name("student_guide.md")
# Lower bounds that Google Colab's versions satisfy.
STUDENT_REQUIREMENTS = b"""\
jupyterlab>=4
numpy>=2.1
scipy>=1.16
pandas>=2.2
matplotlib>=3.10
ipywidgets>=7.7.1
"""
UNPACKER = "labkit/runtime/unpacking.py"
# Few lines, because not every editor honours the metadata that collapses the cell.
SETUP_CODE = """\
{first_line}
# This unpacks the notebook's data and helpers, with the archive's own {unpacker}.
import base64, io, zipfile
_archive, _unpacker = zipfile.ZipFile(io.BytesIO(base64.b64decode("{payload}"))), {{}}
exec(_archive.read("{unpacker}"), _unpacker)
_unpacker["set_up_notebook"](_archive, {directory_name!r})
{last_line}"""


def write_handouts(assignment: Assignment) -> list[Path]:
    """Write handouts/NAME.zip and handouts/NAME.ipynb from release/NAME/, and return the paths."""
    release = assignment.get_directory("release")
    files = {
        path.relative_to(release).as_posix(): path.read_bytes()
        for path in release.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    files["README.txt"] = STUDENT_GUIDE.read_bytes()
    files["requirements.txt"] = STUDENT_REQUIREMENTS + files.get("requirements.txt", b"")
    archive = _create_zip({f"{assignment.name}/{name}": data for name, data in files.items()})
    notebook = files.pop(assignment.master_path.name)
    single_file = _create_single_file(assignment.name, notebook, files)
    paths = list_handout_paths(assignment)
    for path, content in zip(paths, (archive, single_file), strict=True):
        write_atomically(path, content)
    return paths


def _create_zip(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for name, data in sorted(files.items()):
            member = ZipInfo(name)  # It has a fixed date, so that two builds agree.
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, ZIP_DEFLATED)
    return content.getvalue()


def _create_single_file(name: str, release_notebook: bytes, files: dict[str, bytes]) -> bytes:
    # An assignment without labkit needs the unpacker too.
    payload = _create_zip(files | {UNPACKER: (RUNTIME_DIRECTORY / "unpacking.py").read_bytes()})
    source = SETUP_CODE.format(
        first_line=FIRST_LINE,
        last_line=LAST_LINE,
        unpacker=UNPACKER,
        payload=base64.b64encode(payload).decode(),
        # A corrected handout gets a new directory, so no file ever has to be replaced.
        directory_name=f"{name}_files_{hashlib.sha256(payload).hexdigest()[:6]}",
    )
    notebook = nbformat.reads(release_notebook.decode(), as_version=4)
    cell = _create_setup_cell(source, files["README.txt"].decode())
    if notebook.nbformat_minor < 5:
        del cell["id"]
    code_indices = (index for index, each in enumerate(notebook.cells) if each.cell_type == "code")
    notebook.cells.insert(next(code_indices, 0), cell)
    return f"{nbformat.writes(notebook)}\n".encode()


def _create_setup_cell(source: str, guide: str) -> nbformat.NotebookNode:
    help_text = format_status("**Run this cell first**, each time you open the notebook.", guide)
    cell: nbformat.NotebookNode = nbformat.v4.new_code_cell(
        source,
        id=SETUP_CELL_ID,
        outputs=[nbformat.v4.new_output("display_data", {"text/markdown": help_text})],
        metadata={
            "jupyter": {"source_hidden": True},
            "cellView": "form",  # Colab
            "deletable": False,
            "editable": False,
            "nbgrader": {
                "cell_type": "code",
                "grade": False,
                "grade_id": SETUP_CELL_ID,
                "locked": True,
                "schema_version": 3,
                "solution": False,
            },
        },
    )
    cell.metadata.nbgrader.checksum = compute_checksum(cell)
    return cell
