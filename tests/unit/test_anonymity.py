"""What the marking page hides until names are asked for."""

import pytest

from clusterlab.marking.anonymity import Anonymizer
from clusterlab.records.student_grade import StudentGrade
from clusterlab.storage.receipts import Receipt


def create_anonymizer(name="Will Müller-Bayes", student="wm123"):
    grade = StudentGrade(student, name, "wmb@example.org", receipt=Receipt(lms_id="4048211"))
    return Anonymizer(grade, ["billy/hw (1).ipynb", "notes.pdf"], {"bayes", "rule"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("graded billy/hw (1).ipynb", "graded [file 1].ipynb"),
        ("see notes.pdf, or hw (1).ipynb.", "see [file 2].pdf, or [file 1].ipynb."),
        ("By will müller bayes (WM123, 4048211)", "By [name] ([name], [name])"),
        ("MÜLLER, Will <wmb@example.org>", "[name], [name] <[name]>"),
        ("no file müller_data.csv", "no file [name]_data.csv"),
        (r"C:\Users\billy\x and /home/b.m/x", r"C:\Users\[name]\x and /home/[name]/x"),
        ("Bayes' rule will give 40482110 for Willow", "Bayes' rule will give 40482110 for Willow"),
    ],
)
def test_redaction(text, expected):
    assert create_anonymizer().redact_text(text) == expected


def test_short_numeric_id_does_not_hide_a_result():
    assert create_anonymizer("", "100").redact_text("100 steps") == "100 steps"


def test_html_keeps_its_images_and_escapes():
    markup = '<p>Will &lt;b&gt;<img src="data:image/png;base64,AA/Will/AA" alt="Will"></p>'
    assert create_anonymizer().redact_html(markup) == (
        '<p>[name] &lt;b&gt;<img src="data:image/png;base64,AA/Will/AA" alt="[name]"></p>'
    )
