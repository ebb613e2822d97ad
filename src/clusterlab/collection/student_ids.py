"""Directory names for students: safe in HTML, URLs and globs, distinct, and stable."""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from clusterlab.collection.file_names import avoid_device_names, fold_case
from clusterlab.core.course import Assignment
from clusterlab.lms.registry import get_adapter
from clusterlab.records.class_list import ClassList
from clusterlab.storage.receipts import Receipt
from clusterlab.storage.records import Records

MAX_ID_LENGTH = 60
type Identity = tuple[str, str]


def get_label(receipt: Receipt) -> str:
    return get_adapter(receipt.lms).get_label(receipt)


def get_identity(receipt: Receipt) -> Identity:
    """Equal only for the same submitter. An id that may be misread counts with the name."""
    return receipt.lms, get_label(receipt) if receipt.alternative_id else receipt.lms_id


class DirectoryNames:
    """The names that are in use, and whose they are."""

    def __init__(self, assignment: Assignment, records: Records) -> None:
        self.class_list = ClassList(assignment, records)
        self._by_identity: dict[Identity, str] = {}
        # Only in this assignment.
        self._by_label: dict[Identity, str] = {}
        names = [p.parent.name for p in assignment.course.get_directory("submitted").glob("*/*/")]
        for assignment_name, stored in records.assignments.items():
            for name, submission in stored.submissions.items():
                for receipt in (a.receipt for a in submission.attempts if a.receipt.lms_id):
                    names.append(name)
                    if assignment_name == assignment.name:
                        self._by_identity[get_identity(receipt)] = name
                        label = get_label(receipt)
                        # The second is the label under the file name's other reading.
                        for key in (label, f"{label}_{receipt.alternative_id}"):
                            self._by_label[receipt.lms, key] = name
                    elif receipt.is_id_stable:
                        self._by_identity.setdefault(get_identity(receipt), name)
        self._by_folded_name = {fold_case(name): name for name in names}

    def assign_names(
        self, receipts: Mapping[Identity, Receipt], former_names: Mapping[Identity, Sequence[str]]
    ) -> dict[Identity, str]:
        """A name for each submitter. The stronger evidence of all of them is used first."""
        labels = {identity: get_label(receipt) for identity, receipt in receipts.items()}
        names: dict[Identity, str] = {}
        used_names = set[str]()

        def claim_first(identity: Identity, candidates: Iterable[str | None]) -> None:
            for name in filter(None, candidates):
                if identity not in names and fold_case(name) not in used_names:
                    names[identity] = name
                    used_names.add(fold_case(name))

        # A label that needs no change has the first claim to its own spelling.
        identities = sorted(labels, key=lambda i: (_sanitize_label(labels[i]) != labels[i], i))
        for identity in identities:
            if identity in self._by_identity:
                claim_first(identity, [self._find_row(receipts[identity], labels[identity])])
            claim_first(identity, [self._by_identity.get(identity)])
        for identity in identities:
            # The same name and id, where only one of the two receipts has an alternative id.
            if receipts[identity].lms_id in labels[identity]:
                claim_first(identity, [self._by_label.get((identity[0], labels[identity]))])
            claim_first(identity, former_names[identity])
        for identity in identities:
            receipt, label = receipts[identity], labels[identity]
            claim_first(identity, self._list_own_names(receipt, label))
            claim_first(identity, [self._find_row(receipt, label)])
        for identity in identities:
            claim_first(identity, self._list_free_names(labels[identity], identity))
        return names

    def choose_name(self, student_id: str) -> str:
        """For a student of the class list who has no directory in this assignment."""
        if self._by_folded_name.get(fold_case(student_id)) == student_id:
            return student_id
        return self._list_free_names(student_id, ("", student_id))[0]

    def _find_row(self, receipt: Receipt, label: str) -> str | None:
        """The directory of the same student's work, if one of the two came by e-mail."""
        submitter = self.class_list.submitters.get(self.class_list.identify(receipt, label) or "")
        if submitter and not (submitter.receipt.is_from_lms and receipt.is_from_lms):
            return submitter.id
        return None

    def _list_own_names(self, receipt: Receipt, label: str) -> list[str]:
        """The names in use whose spelling alone shows that they are this submitter's."""
        name = _sanitize_label(label)
        names, owner = (
            [_add_suffix(name, get_identity(receipt))],
            self.class_list.submitters.get(name),
        )
        # A notebook that came by e-mail may be named after the student's directory.
        may_share = not (receipt.is_from_lms and owner and owner.receipt.is_from_lms)
        if may_share and (name == label or name.endswith(f"_{get_identity(receipt)[1]}")):
            names.append(name)
        return [name for name in names if self._by_folded_name.get(fold_case(name)) == name]

    def _list_free_names(self, label: str, identity: Identity) -> list[str]:
        name = avoid_device_names(_sanitize_label(label))
        is_free = fold_case(name) not in self._by_folded_name
        return [name, _add_suffix(name, identity)] if is_free else [_add_suffix(name, identity)]


def _add_suffix(name: str, identity: Identity) -> str:
    return f"{name}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"


def _sanitize_label(label: str) -> str:
    kept = (c if c in "_.-" or unicodedata.category(c)[0] in "LMN" else "_" for c in label)
    return "".join(kept).lstrip(".-")[:MAX_ID_LENGTH].rstrip(".") or "student"
