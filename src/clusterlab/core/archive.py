"""The files in a directory or a zip, listed without trusting their names or stated sizes."""

import copy
import os
import re
import stat
import struct
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

lazy from isal import isal_zlib

from clusterlab.core.errors import UsageError

NOTEBOOK_NAME_PATTERN = re.compile(r"\.ipynb(\.txt|\.json)?$", re.IGNORECASE)
IGNORED_PATH_PATTERN = re.compile(
    r"__MACOSX|\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|\.ipynb_checkpoints|__pycache__|\.git|\.venv"
)
CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# What zipfile raises on a damaged archive.
ARCHIVE_ERRORS = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
ENCRYPTED_FLAG, UTF8_FLAG = 0x1, 0x800
LIKELY_ENCODINGS = ("utf-8", "gbk", "shift_jis", "cp866", "cp437", "cp850")
LINK_REFUSAL = "it is a link or a special file"


@dataclass(frozen=True)
class ArchiveMember:
    path: str
    size: int
    read: Callable[[], bytes]
    # Why the member must not be read.
    refusal: str = ""

    @cached_property
    def parts(self) -> list[str]:
        return [part for part in self.path.split("/") if part not in ("", ".")]

    @property
    def escapes(self) -> bool:
        """Whether the path points outside the directory that it is extracted to."""
        return ".." in self.parts or bool(re.match(r"/|[A-Za-z]:/", self.path))

    @property
    def is_notebook(self) -> bool:
        return bool(NOTEBOOK_NAME_PATTERN.search(self.path))


@contextmanager
def open_download(
    path: Path, encoding: str | None = None, *, unpack: bool = True
) -> Iterator[list[ArchiveMember]]:
    """The members of a directory or a zip, or one notebook or script.

    `encoding` applies to each name that does not declare its own. The default is UTF-8. Without
    `unpack`, any file is one member, even a zip.
    """
    encoding = encoding or "utf-8"
    with ExitStack() as stack:
        try:
            members = _list_download_members(path, encoding, unpack, stack)
        except UnicodeDecodeError as error:
            raise UsageError(
                f"{path} has file names that are not {encoding}, so nothing was collected. "
                f"Add the option that reads this one correctly: {_format_readings(error.object)}."
            ) from None
        except LookupError:
            examples = ", ".join(LIKELY_ENCODINGS)
            raise UsageError(f"--encoding {encoding} is unknown. Examples: {examples}.") from None
        yield members


def _list_download_members(
    path: Path, encoding: str, unpack: bool, stack: ExitStack
) -> list[ArchiveMember]:
    if path.is_dir():
        return list(list_directory_members(path, path, encoding))
    if not path.is_file():
        raise UsageError(f"{path} does not exist. Give the downloaded zip, or a directory.")
    if not unpack or NOTEBOOK_NAME_PATTERN.search(path.name) or path.suffix.lower() == ".py":
        name = _decode_path(os.fsencode(path.name), encoding)
        return [ArchiveMember(name, path.stat().st_size, path.read_bytes)]
    try:
        archive = stack.enter_context(ZipFile(path))
    except ARCHIVE_ERRORS as error:
        raise UsageError(
            f"{path} is not a readable zip ({error}). Download it again, or give a directory."
        ) from error
    return list(list_zip_members(archive, encoding))


def list_directory_members(
    directory: Path, root: Path, encoding: str | None = None
) -> Iterator[ArchiveMember]:
    for path in sorted(directory.iterdir()):
        if IGNORED_PATH_PATTERN.fullmatch(path.name):
            continue
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            yield from list_directory_members(path, root, encoding)
        else:
            name = _decode_path(os.fsencode(path.relative_to(root)), encoding)
            refusal = "" if stat.S_ISREG(status.st_mode) else LINK_REFUSAL
            yield ArchiveMember(name, status.st_size, path.read_bytes, refusal)


def list_zip_members(archive: ZipFile, encoding: str | None = None) -> Iterator[ArchiveMember]:
    for info in archive.infolist():
        name, read = _decode_zip_path(info, encoding), partial(_read_zip_member, archive, info)
        member = ArchiveMember(name, info.file_size, read, _get_refusal(info))
        is_ignored = any(map(IGNORED_PATH_PATTERN.fullmatch, member.parts))
        if member.parts and not member.path.endswith("/") and not is_ignored:
            yield member


def _decode_zip_path(info: ZipInfo, encoding: str | None) -> str:
    """ZipFile's `metadata_encoding` would also reject names that have a Unicode Path field."""
    if info.flag_bits & UTF8_FLAG:
        return _decode_path(info.orig_filename.encode(), "utf-8")
    stored = info.orig_filename.encode("cp437")
    # zipfile has applied that field if it starts with version 1 and the stored name's CRC-32.
    if encoding and struct.pack("<BL", 1, zlib.crc32(stored)) in info.extra:
        return _decode_path(info.filename.encode(), "utf-8")
    return _decode_path(stored, encoding)


def _get_refusal(info: ZipInfo) -> str:
    if stat.S_ISLNK(info.external_attr >> 16):
        return LINK_REFUSAL
    if info.flag_bits & ENCRYPTED_FLAG:
        return "it needs a password"
    # zipfile cannot bound the memory that the other methods take.
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        return "its compression method is not supported"
    return ""


def _read_zip_member(archive: ZipFile, info: ZipInfo) -> bytes:
    """Inflating is most of the cost of collecting, and ISA-L is faster at it than zlib."""
    # zipfile returns the raw stream of a stored member, and skips the check if it has no CRC.
    raw_info = copy.copy(info)
    raw_info.compress_type, raw_info.file_size = ZIP_STORED, info.compress_size
    del raw_info.CRC
    with archive.open(raw_info) as stream:
        content = stream.read()
    if info.compress_type == ZIP_DEFLATED:
        try:  # The output is bounded, in case the stated size is false.
            content = isal_zlib.decompressobj(-zlib.MAX_WBITS).decompress(
                content, info.file_size + 1
            )
        except (isal_zlib.IsalError, OverflowError) as error:  # type: ignore[misc]
            raise BadZipFile(f"invalid compressed data: {error}") from error
    if len(content) != info.file_size or isal_zlib.crc32(content) != info.CRC:
        raise BadZipFile("its size or CRC-32 is not the one that the zip states")
    return content


def _decode_path(stored: bytes, encoding: str | None) -> str:
    """With no `encoding` this never fails, and attempts' digests depend on its result."""
    try:
        name = stored.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        if encoding:
            raise
        name = stored.decode("cp437")  # The zip format's default encoding.
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _format_readings(stored: bytes) -> str:
    readings = []
    for encoding in LIKELY_ENCODINGS:
        with suppress(UnicodeDecodeError):
            readings.append(f"--encoding {encoding} gives {stored.decode(encoding)!r}")
    return "; ".join(readings)
