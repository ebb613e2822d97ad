"""What a download says about one upload and its submitter."""

import msgspec

RECEIPT_FILE = "receipt.json"
DIRECTORY_SOURCE, EMAIL_SOURCE = "folder", "email"


class GroupMember(msgspec.Struct, frozen=True):
    name: str = ""
    # Usernames, student numbers and e-mail addresses.
    aliases: tuple[str, ...] = ()


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str = ""
    # An adapter's name, or EMAIL_SOURCE. Empty for work that `collect` did not store.
    lms: str = ""
    lms_id: str = ""
    late: bool = False
    # Whether `lms_id` is the same in every assignment.
    is_id_stable: bool = True
    # The ids that mean this student outside the LMS too: username, student number, e-mail address.
    aliases: tuple[str, ...] = ()
    # The other reading of a file name that does not show where the id starts.
    alternative_id: str = ""
    # The names in the download that a feedback upload must repeat.
    download_paths: tuple[str, ...] = ()
    # The other students who handed in this work.
    members: tuple[GroupMember, ...] = ()
    # False if it lacks ids that collecting the download again would supply.
    is_complete: bool = True

    @property
    def is_from_lms(self) -> bool:
        return self.lms not in ("", DIRECTORY_SOURCE, EMAIL_SOURCE)
