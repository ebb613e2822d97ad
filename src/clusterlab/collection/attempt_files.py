"""One attempt's files, read into memory."""

import errno
import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

from clusterlab.collection.file_names import (
    avoid_device_names,
    find_unused_path,
    fold_case,
    sanitize_path,
)
from clusterlab.core.archive import (
    ARCHIVE_ERRORS,
    NOTEBOOK_NAME_PATTERN,
    ArchiveMember,
    list_zip_members,
)
from clusterlab.core.settings import MEGABYTE
from clusterlab.lms.adapter import Upload
from clusterlab.lms.colab import convert_script
from clusterlab.storage.submissions import ATTEMPT_FILE

ESCAPE_REFUSAL = "its path leaves the directory"
MAX_EXTRACTED_MEGABYTES, MAX_EXTRACTED_FILES, MAX_ZIP_DEPTH = 100, 100, 3
MAX_TEXT_FILES, MAX_TEXT_FILE_BYTES = 50, 1_000_000
TEXT_FILE_PATTERN = re.compile(r"\.(py|md|txt|rst)$|(^|/)readme$", re.IGNORECASE)
# The handout's own code and data, virtual environments and hidden directories.
SUPPORT_PATH_PATTERN = re.compile(r"(^|/)(labkit/|data/|site-packages/|venv/|\.[^/])")
NAME_ERRNOS = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)


class AttemptFiles:
    def __init__(self, uploads: list[Upload], skipped: dict[str, str]) -> None:
        """Read `uploads`. Each file that is left out goes into `skipped`, with the reason."""
        uploads = sorted(uploads, key=lambda upload: (-upload.order, upload.member.path))
        self.uploads, self.order, self.time = uploads, uploads[0].order, uploads[0].time
        self.files: dict[str, bytes] = {}
        self._skipped = skipped
        self._extracted_sizes: list[int] = []
        # By destination: a text file in a student's zip, and its path in the download.
        self._text_members: dict[str, tuple[ArchiveMember, str]] = {}
        were_read = [self._add_file(u.member, u.filename, u.member.path, depth=0) for u in uploads]
        self.is_complete = all(were_read)
        # It leaves out the files that `write` derives, so that new kinds of those change nothing.
        digest = hashlib.sha256()
        for path, content in sorted(self.files.items()):
            digest.update(path.encode() + hashlib.sha256(content).digest())
        self.digest = digest.hexdigest()[:16]

    def _add_file(self, member: ArchiveMember, filename: str, source: str, depth: int) -> bool:
        """False if the file is damaged."""
        if member.refusal:
            self._skipped[source] = member.refusal
            return True
        if (content := self._read_member(member, source)) is None:
            return False
        path = find_unused_path(sanitize_path(filename) or "_", self.files)
        self.files[path] = content
        if path.lower().endswith(".zip"):
            try:
                self._extract_zip(content, path[: -len(".zip")], source, depth + 1)
            except ARCHIVE_ERRORS as error:
                self._skipped[source] = f"the zip is kept, but was not extracted ({error})"
        return True

    def _read_member(self, member: ArchiveMember, source: str) -> bytes | None:
        try:
            return member.read()
        except ARCHIVE_ERRORS as error:
            self._skipped[source] = f"it cannot be read ({error})"
            return None

    def _extract_zip(self, content: bytes, directory: str, source: str, depth: int) -> None:
        """Extract notebooks, zips and small text files. The zip is kept, with the rest."""
        if depth > MAX_ZIP_DEPTH:
            raise ValueError(f"zips are nested more than {MAX_ZIP_DEPTH} deep")
        members, text_members = [], []
        for member in list_zip_members(ZipFile(io.BytesIO(content))):
            if member.escapes:
                self._skipped[f"{source}/{member.path}"] = ESCAPE_REFUSAL
            elif member.is_notebook or member.path.lower().endswith(".zip"):
                members.append(member)
            elif TEXT_FILE_PATTERN.search(member.path) and not member.refusal:
                text_members += [member] * (not SUPPORT_PATH_PATTERN.search(member.path))
        sizes = self._extracted_sizes + [member.size for member in members]
        if sum(sizes) > MAX_EXTRACTED_MEGABYTES * MEGABYTE or len(sizes) > MAX_EXTRACTED_FILES:
            raise ValueError(
                f"over {MAX_EXTRACTED_MEGABYTES} MB or {MAX_EXTRACTED_FILES} notebooks"
            )
        self._extracted_sizes = sizes
        for member in members:
            filename = "/".join([directory, *member.parts])
            self._add_file(member, filename, f"{source}/{member.path}", depth)
        for member in sorted(text_members, key=lambda member: len(member.parts)):
            if member.size <= MAX_TEXT_FILE_BYTES and len(self._text_members) < MAX_TEXT_FILES:
                path = sanitize_path("/".join([directory, *member.parts]))
                self._text_members[path] = member, f"{source}/{member.path}"
            else:
                self._skipped[source] = (
                    f"text files over {MAX_TEXT_FILE_BYTES / 1e6:g} MB, or beyond the first "
                    f"{MAX_TEXT_FILES}, stay in the zip"
                )

    def write(self, directory: Path, attempt_id: str, release_sources: Sequence[str]) -> None:
        directory.mkdir(parents=True)
        (directory / ATTEMPT_FILE).write_text(attempt_id)
        used_paths: set[str] = set()
        for name, content in [*self.files.items(), *self._derive_files(release_sources).items()]:
            path = find_unused_path(avoid_device_names(name), used_paths, key=fold_case)
            used_paths.add(fold_case(path))
            try:
                if "/" in path:
                    (directory / path).parent.mkdir(parents=True, exist_ok=True)
                with (directory / path).open("xb") as file:
                    file.write(content)
            except OSError as error:
                if error.errno not in NAME_ERRNOS:
                    raise
                self._skipped[f"{name} of {self.uploads[0].member.path}"] = str(error.strerror)

    def _derive_files(self, release_sources: Sequence[str]) -> dict[str, bytes]:
        """The text files from zips and, if there is no notebook, one for each Colab script."""
        files = {
            path: content
            for path, (member, source) in self._text_members.items()
            if (content := self._read_member(member, source)) is not None
        }
        if not any(map(NOTEBOOK_NAME_PATTERN.search, self.files)):
            for path, content in (self.files | files).items():
                if path.lower().endswith(".py") and (
                    notebook := convert_script(content, release_sources)
                ):
                    files[f"{path[: -len('.py')]}.ipynb"] = notebook
        return files
