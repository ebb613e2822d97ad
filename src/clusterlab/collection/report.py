"""What `collect` did, for the command to print."""

from dataclasses import dataclass, field

from clusterlab.collection.history import Outcome
from clusterlab.storage.records import SheetTime


@dataclass
class CollectionReport:
    # Where the work came from. Empty if only a sheet was given.
    source: str = ""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # Why each file or directory of the download was left out.
    skipped: dict[str, str] = field(default_factory=dict)
    without_notebook: list[str] = field(default_factory=list)
    # Further directories of a student who has another.
    duplicates: list[str] = field(default_factory=list)
    sheet_times: dict[str, SheetTime | None] = field(default_factory=dict)
    # Those whose latest upload was not collected, and those whose files got another time.
    uncollected: list[str] = field(default_factory=list)
    redated: list[str] = field(default_factory=list)
    has_zoneless_times: bool = False
    notices: list[str] = field(default_factory=list)
