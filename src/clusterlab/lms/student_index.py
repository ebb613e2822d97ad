"""Finding students by an id or a name that a person, a spreadsheet or an LMS has respelled."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
lazy from difflib import get_close_matches

from clusterlab.storage.records import Student

MAX_SUGGESTIONS = 3


class KeyIndex:
    """An exact key wins. Otherwise case, leading zeros and a trailing .0 are ignored."""

    def __init__(self, keyed_students: Iterable[tuple[str, Student]]) -> None:
        self._exact: dict[str, list[Student]] = defaultdict(list)
        self._normalized: dict[str, list[Student]] = defaultdict(list)
        for key, student in keyed_students:
            if normalized_key := normalize_key(key):
                self._exact[key].append(student)
                self._normalized[normalized_key].append(student)

    def find(self, *keys: str) -> list[Student]:
        matches = (self._exact.get(k) or self._normalized.get(normalize_key(k), []) for k in keys)
        return list(dict.fromkeys(student for students in matches for student in students))

    def list_keys(self) -> list[str]:
        return list(self._normalized)


class StudentIndex:
    """The students of the roster or of a grade sheet. `lms` is the system that wrote the sheet."""

    def __init__(self, students: Sequence[Student], lms: str = "") -> None:
        self.students, self.lms = students, lms

    def find(self, text: str) -> list[Student]:
        """Whoever `text` names: by id, else by any other key, else by name."""
        text = text.strip()
        return (
            self._by_id.get(text)
            or list(dict.fromkeys([*self.by_key.find(text), *self._by_any_lms_id.find(text)]))
            or self.find_by_name(text)
        )

    def find_similar(self, text: str) -> list[Student]:
        """Those with `text` as a part of their name, then those with a similar key or name."""
        words = set(split_name(text))
        students = [s for s in self.students if words and words <= set(split_name(s.name))]
        for index, key in [
            (self.by_key, normalize_key(text)),
            (self._by_any_lms_id, normalize_key(text)),
            (self._by_name, "".join(split_name(text))),
        ]:
            students += index.find(*get_close_matches(key, index.list_keys(), MAX_SUGGESTIONS))
        return list(dict.fromkeys(students))[:MAX_SUGGESTIONS]

    def find_by_name(self, name: str) -> list[Student]:
        return self._by_name.find(*_list_name_keys(name))

    def find_by_lms_id(self, lms: str, *values: str) -> list[Student]:
        return self._by_lms_id[lms].find(*values) if lms in self._by_lms_id else []

    def find_by_group(self, name: str) -> dict[str, list[Student]]:
        """The members of each group that a download would call `name`."""
        return self._by_group.get(" ".join(split_name(name)), {})

    @cached_property
    def by_alias(self) -> KeyIndex:
        """For ids from another system, which may equal one of this LMS's own numbers by chance."""
        return KeyIndex((key, s) for s in self.students for key in (s.id, *s.aliases))

    @cached_property
    def by_key(self) -> KeyIndex:
        """By any id that the sheet shows."""
        return KeyIndex(
            (key, s)
            for s in self.students
            for key in (s.id, *s.aliases, *(lms_id.label for lms_id in s.lms_ids))
        )

    @cached_property
    def _by_id(self) -> dict[str, list[Student]]:
        return {student.id: [student] for student in self.students if student.id}

    @cached_property
    def _by_any_lms_id(self) -> KeyIndex:
        return KeyIndex((lms_id.value, s) for s in self.students for lms_id in s.lms_ids)

    @cached_property
    def _by_lms_id(self) -> dict[str, KeyIndex]:
        keyed_students = defaultdict(list)
        for student in self.students:
            for lms_id in student.lms_ids:
                keyed_students[lms_id.lms].append((lms_id.value, student))
        return {lms: KeyIndex(pairs) for lms, pairs in keyed_students.items()}

    @cached_property
    def _by_name(self) -> KeyIndex:
        return KeyIndex(
            (key, s)
            for s in self.students
            for name in {s.name, *(name for lms_id in s.lms_ids for name in lms_id.names[:1])}
            for key in _list_name_keys(name)
        )

    @cached_property
    def _by_group(self) -> dict[str, dict[str, list[Student]]]:
        groups: dict[str, dict[str, list[Student]]] = defaultdict(lambda: defaultdict(list))
        for student in self.students:
            for group in dict.fromkeys(student.groups):
                # Moodle escapes a group's name for HTML before it makes a file name of it.
                for name in {" ".join(split_name(n)) for n in (group, html.escape(group, False))}:
                    groups[name][group].append(student)
        return groups


def normalize_key(key: str) -> str:
    key = unicodedata.normalize("NFC", key).casefold().strip("=\"'#")
    return re.sub(r"^0*(\d+)([.,]0)?$", r"\1", key)


def split_name(name: str) -> list[str]:
    """The words of a name, without the case and punctuation that file names lose."""
    text = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return "".join(c for c in text if c.isspace() or unicodedata.category(c)[0] in "LMN").split()


def normalize_name(name: str) -> str:
    """Equal for the same words in any order."""
    return " ".join(sorted(split_name(name)))


def _list_name_keys(name: str) -> list[str]:
    """The family name may come first or last, and Canvas joins the words."""
    words = split_name(name)
    return ["".join([*words[start:], *words[:start]]) for start in range(len(words))]
