"""A course's record of the template files that it was given, which shows what has been edited."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from clusterlab import __version__
from clusterlab.core.course import MANIFEST_FILE, Course
from clusterlab.core.grading_inputs import compute_digest
from clusterlab.storage.schemas import read_stored, write_stored

# Release 1.0 wrote no manifest.
V1_MANIFEST_PATH = Path(__file__).with_name("manifest-1.0.json")
FORMAT = 1


class Manifest(msgspec.Struct):
    # The digest of each template file, by path.
    files: dict[str, str]
    version: str = __version__
    # While an upgrade is unfinished: each assignment's grading inputs from before it began.
    previous_inputs: dict[str, dict[str, str]] | None = None
    format: int = FORMAT


def read_manifest(course: Course) -> Manifest | None:
    """None for a course that `init` did not make, such as a checkout of the repository."""
    manifest = read_stored(course.root / MANIFEST_FILE, Manifest, FORMAT)
    if manifest is None and course.needs_upgrade:
        return read_stored(V1_MANIFEST_PATH, Manifest, FORMAT)
    return manifest


def write_manifest(root: Path, manifest: Manifest) -> None:
    write_stored(root / MANIFEST_FILE, manifest)


def is_outdated(course: Course) -> bool:
    manifest = read_manifest(course)
    return manifest is not None and (
        manifest.version != __version__ or manifest.previous_inputs is not None
    )


def compute_file_digests(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: compute_file_digest(path) for name, path in files.items() if path.is_file()}


def compute_file_digest(path: Path) -> str:
    """Ignores line endings, and what Jupyter changes by merely running and saving a notebook."""
    content = path.read_bytes().replace(b"\r\n", b"\n")
    if path.suffix != ".ipynb":
        return compute_digest(content)
    try:
        cells = [
            [cell["cell_type"], "".join(cell["source"]), cell.get("attachments") or None]
            + [cell["metadata"].get(key) or None for key in ("nbgrader", "tags")]
            for cell in json.loads(content)["cells"]
        ]
    except ValueError, KeyError, TypeError:
        return compute_digest(content)
    return compute_digest(json.dumps(cells, sort_keys=True))
