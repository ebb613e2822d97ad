"""Hides who wrote a submission, in its notes, its file names and its text."""

import html
import re
from collections.abc import Iterable, Set
from pathlib import PurePosixPath

from clusterlab.records.student_grade import StudentGrade

WORD_PATTERN = re.compile(r"[^\W\d_]{2,}")
# In sanitised HTML: the text between tags, and the two attributes that a student can word.
HTML_TEXT_PATTERN = re.compile(r'(?<=>)[^<]+|(?<= alt=")[^"]+|(?<= href=")[^"]+')
HOME_DIRECTORY_PATTERN = r"(?:(?<=/home/)|(?<=Users[/\\])|(?<=Users\\\\))[\w.-]+"
# A shorter number is more likely a result than an id.
MIN_NUMERIC_ID_LENGTH = 5
NAME_PLACEHOLDER = "[name]"


class Anonymizer:
    """`course_words` are the master's, in lower case. They stay, even for a student named Bayes."""

    def __init__(
        self, grade: StudentGrade, file_paths: Iterable[str], course_words: Set[str]
    ) -> None:
        self._replacements: dict[str, str] = {}
        for number, path in enumerate(map(PurePosixPath, sorted(file_paths)), 1):
            for name in {str(path), path.name} - course_words:
                self._replacements[name] = f"[file {number}]{path.suffix[:8]}"
        identifiers = [
            text
            for text in (grade.student, grade.email, grade.receipt.lms_id, *grade.aliases)
            if len(text) >= (MIN_NUMERIC_ID_LENGTH if text.isdigit() else 2)
            if text.lower() not in course_words
        ]
        patterns = [re.escape(name) for name in sorted(self._replacements, key=len, reverse=True)]
        patterns += [f"(?i:{re.escape(text)})" for text in sorted(identifiers, key=len)[::-1]]
        for name in (grade.name, grade.receipt.name, grade.student):
            words = WORD_PATTERN.findall(name)
            if len(words) > 1:
                patterns += [
                    f"(?i:{r'[\s,._-]*'.join(order)})"
                    for order in (words, [words[-1], *words[:-1]], [*words[1:], words[0]])
                ]
            # In lower case only as part of a path, so that Will does not hide "will".
            patterns += [
                rf"{word.capitalize()}|{word.upper()}|{word[0].upper()}{word[1:]}"
                rf"|(?i:(?<=[_/\\]){word}|{word}(?=[_/\\]))"
                for word in words
                if word.lower() not in course_words
            ]
        patterns.append(HOME_DIRECTORY_PATTERN)
        self._pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(patterns)})(?![^\W_])")

    def redact_text(self, text: str) -> str:
        return self._pattern.sub(lambda m: self._replacements.get(m[0], NAME_PLACEHOLDER), text)

    def redact_html(self, markup: str) -> str:
        """Works on rendered text, where Markdown's escapes no longer split a name."""
        return HTML_TEXT_PATTERN.sub(
            lambda match: html.escape(self.redact_text(html.unescape(match[0]))), markup
        )
