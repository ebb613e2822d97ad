"""Gradescope's Export Submissions. It takes no grades or feedback files back."""

from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
lazy import yaml

from clusterlab.core.archive import ARCHIVE_ERRORS, ArchiveMember
from clusterlab.core.errors import UsageError
from clusterlab.lms.adapter import Adapter, Download, Upload
from clusterlab.lms.directory import find_wrapper
from clusterlab.storage.receipts import GroupMember, Receipt

METADATA_FILE = "submission_metadata.yml"
YAML_NULLS = ("", "~", "null")


class Submitter(msgspec.Struct, rename=":{}".format):
    name: str = ""
    sid: str = ""
    email: str = ""

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(alias for alias in (self.sid, self.email) if alias not in YAML_NULLS)


class SubmissionMetadata(msgspec.Struct, rename=":{}".format):
    # A string is YAML's null.
    submitters: list[Submitter] | str = ""
    created_at: str = ""


class GradescopeAdapter(Adapter):
    name = "gradescope"
    title = "Gradescope"
    metadata_file = METADATA_FILE

    def parse_download(self, download: Download) -> Iterator[Upload]:
        candidates = [m for m in download.members if m.parts[-1] == METADATA_FILE and not m.refusal]
        metadata_file = min(candidates, key=lambda member: len(member.parts), default=None)
        if (
            metadata_file is None
            or len(metadata_file.parts) > len(find_wrapper(download.members)) + 1
        ):
            return
        root, submissions = metadata_file.parts[:-1], _read_metadata(metadata_file)
        for member in download.members:
            if member.parts[: len(root)] != root or member is metadata_file:
                continue
            directory, *path = member.parts[len(root) :]
            if (submission := submissions.get(directory)) is None:
                continue
            submitters = [] if isinstance(submission.submitters, str) else submission.submitters
            people = sorted((s for s in submitters if s.aliases), key=lambda s: s.aliases)
            if not people:
                yield Upload(member, Receipt(), "", refusal=f"{METADATA_FILE} names no submitter")
                continue
            # An account's e-mail address is unique, whereas a student may have typed the sid.
            receipt = Receipt(
                people[0].name,
                self.name,
                people[0].aliases[-1],
                aliases=people[0].aliases,
                members=tuple(GroupMember(person.name, person.aliases) for person in people[1:]),
            )
            time = _parse_time(submission.created_at, directory)
            order = int(f"{time:%Y%m%d%H%M%S}") if time else 0
            filename = "/".join(path) or directory
            yield Upload(member, receipt, filename, order, time)

    def get_label(self, receipt: Receipt) -> str:
        return receipt.aliases[0]


def _read_metadata(member: ArchiveMember) -> dict[str, SubmissionMetadata]:
    try:
        # The base loader leaves every value as text, so the sid 0012 is not read as octal.
        loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
        document = yaml.load(member.read(), loader)
        return msgspec.convert(document, dict[str, SubmissionMetadata])
    except (yaml.YAMLError, msgspec.ValidationError, *ARCHIVE_ERRORS) as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"Cannot read {member.path} ({cause}). Export it again.") from error


def _parse_time(text: str, directory: str) -> datetime | None:
    if text in YAML_NULLS:
        return None
    try:
        time = datetime.fromisoformat("".join(text.replace(" ", "T", 1).split()))
    except ValueError:
        raise UsageError(f"{METADATA_FILE}: {directory} has the invalid time {text!r}.") from None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
