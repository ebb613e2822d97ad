"""The feedback page and the class report in a real browser."""

import pytest
from support.stored_class import (
    create_sample_assignment,
    make_result,
    set_itemised_mark,
    set_mark,
    store_result,
)
from support.written_work import PNG_URI

from clusterlab.records.grades import load_class_grades, load_student_grades
from clusterlab.reporting.class_report import write_report
from clusterlab.reporting.feedback import write_feedback

PHONE = {"width": 360, "height": 740}
LONG_SUM = " + ".join(f"x_{{{number}}}" for number in range(40))
ANSWER = rf"""
Since $ \hat\mu = \arg\min_c \sum_n \lVert x_n - c \rVert^2 $,<br>we have
\begin{{align}}
\nabla J &= -2 \sum_{{n=1}}^N (\mathbf{{x}}_n - \boldsymbol{{\mu}}) \\
\log p &= \log \mathcal{{N}}(x \mid \mu, \Sigma) + \frac{{1}}{{2}}
\end{{align}}

$${LONG_SUM}$$

Inline too: ${LONG_SUM}$

{"| heading " * 14}|
{"|--:" * 14}|
{"| 1.2345 " * 14}|

<img src="{PNG_URI}" width="400"> {"unbroken" * 12}

<img src=x onerror="document.title = 'ran'"><script>document.title = 'ran'</script>
"""


@pytest.fixture(scope="module")
def page_uris(tmp_path_factory):
    assignment = create_sample_assignment(tmp_path_factory.mktemp("course"))
    student = "sample-" + "student" * 8
    diagnosis = {"mistake": "the sum is not divided", "line": 3, "failing_call": f"f({LONG_SUM})"}
    store_result(assignment, student, make_result(ANSWER, is_right=False, **diagnosis))
    set_mark(assignment, student, "test_centre", 7, extra_credit=1)
    set_itemised_mark(assignment, student, "why", [1, 0], comment=f"Why? $${LONG_SUM}$$")
    grades = load_student_grades(assignment)
    write_feedback(load_class_grades(assignment))
    feedback_path = assignment.get_directory("feedback", student) / "sample.html"
    return feedback_path.as_uri(), write_report(assignment, grades).as_uri()


def test_pages_fit_a_phone(page, page_uris):
    page.set_viewport_size(PHONE)
    for uri in page_uris:
        page.goto(uri)
        assert page.title() != "ran"
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_wide_content_scrolls_from_its_start(page, page_uris):
    page.set_viewport_size(PHONE)
    page.goto(page_uris[0])
    for element in (page.locator(".remark math"), page.locator(".answer table")):
        assert element.locator("mi, th").first.bounding_box()["x"] >= element.bounding_box()["x"]
        assert element.evaluate("element => (element.scrollLeft = 100, element.scrollLeft)") == 100
    assert page.locator(".answer img").evaluate("image => image.naturalWidth") == 1
