"""Filling grade sheets, and the plain CSV."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest
from support.lms_course import LmsCourse, make_blocked_grade, make_grade, render_sheet

from clusterlab.core.errors import UsageError
from clusterlab.core.table import escape_formula
from clusterlab.storage.receipts import Receipt

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,«Lab 10 (71),¦»Lab 1: K-means (70)«,Current Score¦»
,,,,,«Manual Posting,,¦»
«    ¦»Points Possible,,,,,«5.00,¦»20.00«,(read only)¦»
"One, Sample",11,007,s_one,"A ""é"" B",«4.00,,80.00¦17.5»
"Two, Sample",12,008,s.two,A,«,,¦»
"""
CANVAS_FROM_EXCEL = """\
«sep=;
Grades, spring;;;
;;;
¦»Student;ID;SIS User ID;Section;lab1 (70)
Points Possible;;;;20
«
¦»One, Sample;11;007;é«¦;17,5»
Two, Sample;12;008;;
"""
MOODLE = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum Grade","Grade can be changed",Feedback
"Participant 11","Sample One",one@example.org,Submitted,«¦17.5»,20.00,Yes,"é
second line"
"Participant 12","Sample Two",two@example.org,Submitted,,20.00,Yes,
"""
MOODLE_GERMAN = """\
ID,"Vollständiger Name",E-Mail-Adresse,Status,Bewertung,Bestwertung,"Bewertung änderbar"
Teilnehmer/in11,"Sample One",one@example.org,Abgegeben,«¦"17,5"»,"20,00",Ja
Teilnehmer/in12,"Sample Two",two@example.org,Abgegeben,,"20,00",Ja
"""
BLACKBOARD = """\
"Last Name"\t"First Name"\t"Username"\t"Total [Total Pts: up to 20 Score] |5"\t\
"Lab 1 [Total Pts: 20 Score] |6"
"One"\t"Sample é"\t"11"\t""\t«"Needs Grading"¦"17.5"»
"Two"\t"Sample"\t"12"\t""\t"Needs Grading"
"""
BRIGHTSPACE = """\
OrgDefinedId,Username,«Last Name,First Name,Quiz Points Grade <Numeric MaxPoints:5>,¦»\
Lab 1 Points Grade <Numeric MaxPoints:20 Weight:16.67>,«Lab 1 Weighted Grade <Numeric>,¦»\
End-of-Line Indicator
#007,#s1,«One,Sample,4,,,¦17.5,»#
#008,#é2,«Two,Sample,,,,¦,»#
"""
CANVAS_HEADER = "Student,ID,SIS Login ID,lab1 (70)\nPoints Possible,,,20\n"
MOODLE_HEADER = "Identifier,Full name,Status,Group,Grade,Maximum grade,Grade can be changed\n"


@pytest.fixture
def course(tmp_path):
    return LmsCourse(tmp_path)


def make_pair(lms):
    return [
        make_grade("one", receipt=Receipt("Sample One", lms, "11")),
        make_blocked_grade("two", "UNMARKED", receipt=Receipt("Sample Two", lms, "12")),
    ]


@pytest.mark.parametrize(
    ("mark", "encoding", "ending"),
    [
        ("", "utf-8", "\n"),
        ("\ufeff", "utf-8", "\r\n"),
        ("\ufeff", "utf-16-le", "\r\n"),
        ("\ufeff", "utf-16-be", "\n"),
        ("", "cp1252", "\r\n"),
    ],
    ids=["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"],
)
@pytest.mark.parametrize(
    ("lms", "template", "output_encoding"),
    [
        ("canvas", CANVAS, "utf-8"),
        ("canvas", CANVAS_FROM_EXCEL, "utf-8"),
        ("brightspace", BRIGHTSPACE, "utf-8"),
        ("moodle", MOODLE, None),
        ("moodle", MOODLE_GERMAN, None),
        ("blackboard", BLACKBOARD, None),
    ],
    ids=["canvas", "excel", "brightspace", "moodle", "german", "blackboard"],
)
def test_filled_sheet_bytes(course, lms, template, output_encoding, mark, encoding, ending):
    before, after = (
        (mark + render_sheet(template, filled=f)).replace("\n", ending) for f in (0, 1)
    )
    expected = after.encode(output_encoding or encoding)
    content, notices = course.export(before.encode(encoding), make_pair(lms))
    assert content == expected
    assert course.sheet.read_bytes() == before.encode(encoding)
    assert notices["No grade written, answers to mark"] == ["two"]
    assert len(notices) == 1 + (lms == "brightspace")


def test_unknown_encoding_is_preserved(course):
    before, after = (f"ID,Name,Grade\rs1,样本亼,{n}\r".encode("gbk") for n in ("", 17.5))
    assert course.export(before, [make_grade("s1")])[0] == after


def test_canvas_tabs_become_commas(course):
    sheet = (CANVAS_HEADER + "Sample One,11,,\n").replace(",", "\t")
    content, _ = course.export(sheet, make_pair("canvas")[:1])
    assert content.decode() == CANVAS_HEADER + "Sample One,11,,17.5\n"


@pytest.mark.parametrize(
    ("template", "grade"),
    [
        (CANVAS, make_grade("s_one")),
        (CANVAS, make_grade("007")),
        (BRIGHTSPACE, make_grade("s1")),
        (MOODLE_GERMAN, make_grade("x", aliases=("One@Example.org",))),
        (MOODLE, make_grade("x", receipt=Receipt("", "folder", aliases=("one@example.org",)))),
        (MOODLE, make_grade("x", receipt=Receipt("Participant", "moodle", "11"))),
        (
            MOODLE.replace("e One", "e ?"),
            make_grade("x", receipt=Receipt("Sample 一", "moodle", "11")),
        ),
        ("Student ID,Grade\n7,«¦17.5»\n70,\n", make_grade("007")),
        ("Student ID,Grade\n7.0,«¦17.5»\n70.0,\n", make_grade("7")),
        ("Student ID,Grade\n7,\n007,«¦17.5»\n", make_grade("007")),
        ("ID,lab1 (%)\ns1,«¦87.5»\n", make_grade("s1")),
        ("ID,lab1\ns1,«¦87.5%»\ns2,40%\n", make_grade("s1")),
    ],
    ids=itertools.count(),
)
def test_row_matching(course, template, grade):
    course.assert_export(template, [grade])


def test_doubtful_rows_are_listed(course):
    sheet = "Username,lab1\na,EX\nb,12\nc,17.50\nd,\nd,\ne,\nf,,shifted\ng,\nh,5\ni,«¦0»\n"
    grades = [*map(make_grade, "abcdefzE"), make_blocked_grade("h", "DOUBTFUL_RESULT")]
    grades += [make_grade("i", 0), make_blocked_grade("I", "NO_SUBMISSION")]
    assert course.assert_export(sheet, grades) == {
        "No grade written, needs attention": ["h"],
        "Not filled, more than one row fits": ["d"],
        "Not in the sheet": ["z"],
        "Not filled, they fit the same row": ["e", "E"],
        "In the sheet, but no submission matches": ["g (row 9)"],
        "Kept what the sheet had; empty the cell to replace it": [
            "a has EX, here 17.5",
            "b has 12, here 17.5",
            "h has 5, here needs attention",
        ],
        "Not filled, the row is longer than the header": ["f (17.5)"],
    }


@pytest.mark.parametrize(
    "header",
    [MOODLE_HEADER, "ID,Name,Status,Gruppe,Bewertung,Bestwertung,Bewertung änderbar\n"],
    ids=["english", "german"],
)
def test_moodle_group_id_is_not_a_participant_id(course, header):
    course.collect({"Group 1_12_assignsubmission_file/a.ipynb": "5"})
    course.assert_export(
        header + "Participant 11,Sample One,Submitted,Group 1,«¦5»,20,Yes\n"
        "Participant 12,Sample Two,No submission,Group 12,,20,Yes\n"
        "Participant 13,Sample Three,Submitted,Group 1,«¦5»,20,Yes\n"
    )


def test_moodle_group_without_group_column_is_listed(course):
    group = make_grade("group", receipt=Receipt("Sample", "moodle", "12"))
    notices = course.assert_export(MOODLE, [make_pair("moodle")[0], group])
    assert notices.list_items("another name") == ["group"]


@pytest.mark.parametrize(
    ("columns", "receipt"),
    [
        ("LastName,ID,FirstName", Receipt("other", "canvas", "12")),
        ("Student,ID,Section", Receipt("team", "canvas", "12", is_complete=False)),
        (
            "Student,ID,Section",
            Receipt("team_12", "canvas", "501", alternative_id="12"),
        ),
    ],
    ids=["own sheet", "release 1.0", "member has left"],
)
def test_doubtful_canvas_id_needs_same_name(course, columns, receipt):
    sheet = f"{columns},lab1 (20)\nPoints Possible,,,20\nSample One,11,,«¦17.5»\nSample Two,12,,\n"
    notices = course.assert_export(
        sheet, [make_pair("canvas")[0], make_grade("x", receipt=receipt)]
    )
    assert notices.list_items("another name") == ["x"]


def test_moodle_4_0_group_members_keep_own_rows(course):
    names = ["A-Sample One_11", "A-Sample Two_12"]
    course.collect({f"{name}_assignsubmission_file_/a.ipynb": name[-2:] for name in names})
    course.assert_export(
        MOODLE_HEADER + "Participant 11,Sample One,,A,«¦11»,20,Yes\n"
        "Participant 12,Sample Two,,A,«¦12»,20,Yes\n"
    )


def test_moodle_skipped_rows_are_not_filled(course):
    names = ["A_1", "B_2", "C_3"]
    course.collect(
        {
            f"{n}_assignsubmission_file/a.ipynb": p
            for n, p in zip(names, ["5", "21", "7.5"], strict=True)
        }
    )
    notices = course.assert_export(
        (MOODLE_HEADER + "Participant 1,A,,,,20,No\nParticipant 2,B,,,,20,Yes\n").replace(",", ";")
        + "Participant 3;C;Draft (not submitted);;«¦7.5»;20,00;Yes\n"
    )
    assert notices.list_items("locked") == ["A_1 (5)"]
    assert notices.list_items("above the maximum") == ["B_2 (21)"]
    assert notices.list_items("draft") == ["C_3"]


def test_blackboard_resubmission_and_percentage(course):
    notices = course.assert_export(
        "Last Name,First Name,Username,lab1 [Total Pts: 50 Percentage] |6\n"
        "One,Sample,a,«Needs Grading(55.00)¦87.5%»\nTwo,Sample,b,In Progress(55.00)\n",
        [make_grade("a"), make_grade("b")],
    )
    assert notices.list_items("earlier attempt") == ["a"]
    assert notices.list_items("Kept") == ["b has In Progress(55.00), here 87.5%"]


def test_blackboard_feedback_column(course, monkeypatch):
    summaries = iter(['=1 <b>"样"', "second"])
    monkeypatch.setattr(
        "clusterlab.reporting.export_sheet.format_feedback_summary", lambda *_: next(summaries)
    )
    header = "Username,lab1 [Total Pts: 20 Score] |6,Grading Notes,Notes Format,"
    header += "Feedback to Learner,Feedback Format\n"
    first = '"\'=1 &lt;b&gt;""&#26679;"""'
    grades = [make_grade("a"), make_grade("b")]
    rows = f"a,«¦17.5»,,,«,¦{first},SMART_TEXT»\nb,«¦17.5»,,,Typed,HTML\n"
    assert course.assert_export(header + rows, grades).list_items("Kept the feedback") == ["b"]
    course.assert_export(header + f'a,17.5,,,«{first}¦"second"»,SMART_TEXT\n', grades)


def test_brightspace_matching(course):
    names = ["s1 Sample One", "Sample Two", "Sample Three", "s9 Sample Four", "Sam Other Five"]
    course.collect(
        {f"{n}-70 - {name} - Mar 1, 2027 900 AM/a.ipynb": str(n) for n, name in enumerate(names, 1)}
    )
    rows = ["s1,One", "s0,One", "s2,Two", "s3,Three", "t3,Three", "s4,Four", "sam,Six"]
    content, notices = course.export(
        "Username,Last Name,First Name,lab1 Points Grade <Numeric MaxPoints:20>,"
        "End-of-Line Indicator\n" + "".join(f"#{row},Sample,,#\n" for row in rows)
    )
    assert [line.split(",")[1] for line in content.decode().splitlines()[1:]] == [
        "1",
        "",
        "2",
        "",
        "",
        "",
        "",
    ]
    assert notices["Matched by name, as the download has no id of the sheet's"] == ["Sample_Two_2"]


def test_rescale(course):
    course.set_points(30)
    sheet = CANVAS_HEADER + "Sample One,11,,«¦11.67»\n"
    course.assert_export(sheet, make_pair("canvas"), rescale=True)


def test_requested_column_is_remembered(course):
    course.collect({"a.ipynb": "5"})
    course.assert_export("ID,Week A,Week B\na,,«¦5»\n", column="week b")
    course.assert_export("ID,Week A,Week B\na,,«¦5»\n")
    course.assert_export("ID,lab1\na,«¦5»\n")


def test_replace_changes_only_exported_grades(course):
    course.assert_export("ID,lab1\na,«¦5»\nb,«¦5»\nc,7\n", [make_grade(s, 5) for s in "abc"])
    regraded = [make_grade(student, 6) for student in "abc"]
    notices = course.assert_export("ID,lab1\na,5.00\nb,4\nc,5\n", regraded)
    assert notices.list_items("--replace") == ["a has 5.00, here 6"]
    notices = course.assert_export("ID,lab1\na,«5.00¦6»\nb,4\nc,5\n", regraded, replace=True)
    assert notices.list_items("Replaced") == ["a 5.00 -> 6"]
    course.assert_export("ID,Other\na,5\n", regraded, replace=True, column="Other")


def test_zero_missing_respects_extensions(course):
    now = datetime.now(UTC)
    course.extend("excused", force=True, excused=True)
    course.extend("running", force=True, until=now + timedelta(days=1))
    course.extend("ended", force=True, until=now - timedelta(days=1))
    course.read_roster("ID,Login,Name\n018,roster,F\n")
    course.extend("018", excused=True)
    notices = course.assert_export(
        CANVAS_HEADER + "Sample One,11,,«¦17.5»\nSample Two,12,,\nA,13,absent,«¦0»\n"
        "B,14,excused,«¦EX»\nC,15,running,\nD,16,ended,«¦0»\nE,17,,N/A\nF,18,roster,«¦EX»\n",
        [*make_pair("canvas"), *course.load_grades().grades],
        zero_missing=True,
    )
    assert notices.list_items("Wrote 0") == ["A 13 absent (row 5)", "D 16 ended (row 8)"]
    course.assert_export(
        "ID,lab1\na,«¦17.5»\nexcused,\nrunning,\nroster,\nb,«¦0»\n",
        [make_grade("a")],
        zero_missing=True,
    )


@pytest.mark.parametrize(
    ("grade", "excused"),
    [
        (make_grade("misspelled"), None),
        (make_grade("red_12", receipt=Receipt("red", "canvas", "12")), None),
        (make_blocked_grade("x", "NO_SUBMISSION"), "Sample Tree"),
    ],
    ids=["unmatched", "group", "excusal"],
)
def test_zero_missing_waits_for_unresolved_students(course, grade, excused):
    if excused:
        course.extend(excused, force=True, excused=True)
    sheet = CANVAS_HEADER + "Sample One,11,,\nSample Two,12,,\nSample Three,13,,\n"
    content, notices = course.export(sheet, [make_pair("canvas")[0], grade], zero_missing=True)
    assert content.endswith(b"Sample Three,13,,\n")
    assert any(heading.startswith("Wrote no zeros") for heading in notices)


@pytest.mark.parametrize(
    ("lms", "template"),
    [("moodle", MOODLE), ("blackboard", BLACKBOARD)],
    ids=["moodle", "blackboard"],
)
def test_zero_missing_skips_uncollected_work(course, lms, template):
    notices = course.assert_export(template, make_pair(lms)[:1], zero_missing=True)
    assert len(notices.list_items("nothing was collected")) == 1


def test_listed_group_members_get_grade(course):
    course.collect(
        {
            "red_11_90_a.ipynb": "5",
            "anon_aB3x9_91_a.ipynb": "6",
            "d_15_92_a.ipynb": "7",
            "e_16_93_a.ipynb": "8",
        }
    )
    course.write_groups(
        "Group;Student\n1;a\n1;B\nanon_aB3x9;c\nsplit;d\nsplit;e\nsplit;f\nidle;g\n"
    )
    notices = course.assert_export(
        CANVAS_HEADER + "A,11,a,«¦5»\nB,12,b,«¦5»\nC,14,c,«¦6»\nD,15,d,«¦7»\nE,16,e,«¦8»\nF,17,f,\n"
        "G,18,g,«¦0»\n",
        zero_missing=True,
    )
    assert notices.list_items("No grade copied") == ["split (d_15, e_16)"]
    assert notices.list_items("no submission") == ["idle"]


def test_misspelled_member_blocks_zeros(course):
    course.write_groups("group,student\n1,a\n1,bb\ngone,gone\n")
    sheet, grades = "ID,lab1\na,«¦17.5»\nb,\nc,{}\n", [make_grade("a"), make_grade("gone")]
    notices = course.assert_export(sheet.format(""), grades, zero_missing=True)
    assert notices["Not in the sheet"] == ["bb in a", "gone"]
    course.write_groups("group,student\n1,a\n1,b\ngone,gone\n")
    course.assert_export(sheet.replace("b,", "b,«¦17.5»").format("«¦0»"), grades, zero_missing=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("group,student\n1,a\n2,A\n", "row 3: 'A' is in both '1' and '2'"),
        ("group,student\n,a\n", "'a' has no group"),
        ("a,b\n", "no header row"),
    ],
)
def test_invalid_groups_file(course, text, message):
    course.write_groups(text)
    with pytest.raises(UsageError, match=message):
        course.export_csv()


@pytest.mark.parametrize("column", ["Week B", "Week B (2)"])
def test_ambiguous_column_needs_option(course, column):
    sheet = "Student,ID,SIS User ID,«Week A (1),¦»Week B (2)\nSample One,11,,«,¦17.5»\n"
    with pytest.raises(UsageError, match=r"--column from: 'Week A \(1\)', 'Week B \(2\)'"):
        course.assert_export(sheet, make_pair("canvas"))
    course.assert_export(sheet, make_pair("canvas"), column=column)


@pytest.mark.parametrize(
    ("template", "grades", "options", "message"),
    [
        (CANVAS.replace("20.00", "25"), [], {}, "out of 25, but lab1 is out of 20. Add --rescale"),
        (MOODLE_GERMAN.replace("20,00", "25,00"), [], {}, "out of 25"),
        (BLACKBOARD.replace("s: 20", "s: 25"), [], {}, "out of 25"),
        (BRIGHTSPACE.replace(":20", ":25"), [], {}, "out of 25"),
        (CANVAS.replace("s Pos", "s\xa0Pos").replace("20.00", "25"), [], {}, "out of 25"),
        ("Identifier,Maximum Grade,Grade\nParticipant 11,25,\n", [], {}, "out of 25"),
        (CANVAS.replace("Points Possible", "Punkte").replace("20.00", "25"), [], {}, "out of 25"),
        (MOODLE.replace("20.00", "n/a", 1).replace("20.00", "2.5E+01"), [], {}, "out of 25"),
        (BRIGHTSPACE.replace(":20", ":25").upper(), [], {}, "out of 25"),
        ("ID,lab1\na,\n", [], {"rescale": True}, "--rescale needs the maximum"),
        (MOODLE.replace("Maximum Grade", "Scale"), [], {}, "graded on a scale"),
        (MOODLE_GERMAN.replace("20,00", "gut\nschlecht"), [], {}, "graded on a scale"),
        (BLACKBOARD.replace("20 Score] |6", "20 Letter] |6"), [], {}, "does not take numbers"),
        (CANVAS, [], {"column": "Essay"}, "no column that could be 'Essay'"),
        (CANVAS, make_pair("moodle"), {}, "Use Moodle's own sheet"),
        ("ID,Last Name,Grade\n11,Other,\n", make_pair("canvas"), {}, "Use Canvas's own sheet"),
        ("Student,ID,Section,lab1 (20)\nOther,11,A,\n", make_pair("canvas"), {}, "Canvas's own"),
        (CANVAS.replace(",11,", ",1.1E+01,"), make_pair("canvas")[:1], {}, "'1.1E.01'.* from '11'"),
        (CANVAS, [make_grade("x", receipt=Receipt("", "canvas", "anon_aB3x9"))], {}, "anonymous"),
        (
            MOODLE,
            [
                make_grade(
                    "x", aliases=("one@example.org",), receipt=Receipt("Sample One", "moodle", "9")
                )
            ],
            {},
            "anew in each assignment",
        ),
        ("PK\x03\x04", [], {}, "is a workbook"),
        ("", [], {}, "is empty"),
        ("Name,Grade\nSample One,\n", [], {}, "Found no students"),
    ],
    ids=itertools.count(),
)
def test_refusal_writes_nothing(course, template, grades, options, message):
    before = course.snapshot_files()
    with pytest.raises(UsageError, match=message):
        course.assert_export(template, grades, **options)
    assert course.snapshot_files() == before and not course.output.exists()


def test_plain_csv(course):
    grades = [
        make_grade("007", name="样本 二", scores={"a": 10, "b": 7.5}, late=True, penalty=2),
        make_blocked_grade("s2", "UNMARKED", name="=1+1", scores={"a": 0, "b": None}),
        make_blocked_grade("s3", "DOUBTFUL_RESULT", "@timed out", scores={"a": 0, "b": 0}),
    ]
    assert course.export_csv(grades)[0] == [
        "student|name|email|a|b|late|penalty|total|max_points|status|reason",
        "007|样本 二||10|7.5|yes|2|15.5|20|graded|",
        "s2|'=1+1||0||no|0||20|answers to mark|",
        "s3|||||no|||20|needs attention|'@timed out",
    ]


def test_plain_csv_with_groups_and_zeros(course):
    metadata = "s:\n  :submitters:\n  - {':name': Sample A, ':sid': a}\n"
    metadata += "  - {':name': Sample B, ':sid': b, ':email': b@example.org}\n"
    course.collect({"s/a.ipynb": "17.5", "submission_metadata.yml": metadata})
    course.read_roster("ID,Name\na,\nb,\nc,Sample C\nd,\ne,\n")
    course.write_groups("group,student\n1,a\n1,Sample C\n")
    course.extend("e", excused=True)
    assert course.export_csv(zero_missing=True)[0][1:] == [
        "a|Sample A||17.5|no|0|17.5|20|graded|",
        "d||||no||0|20|no submission|",
        "e||||no|||20|no submission|excused",
        "b|Sample B|b@example.org|17.5|no|0|17.5|20|graded|",
        "c|Sample C||17.5|no|0|17.5|20|graded|",
    ]


@pytest.mark.parametrize("members", ["1,aa\n1,b\n", "1,a\n1,bb\n"], ids=["uploader", "member"])
def test_mistyped_group_id_gives_nobody_zero(course, members):
    sheet = "ID,lab1\na,«¦5»\nb,\nc,\n"
    course.collect({"a.ipynb": "5"})
    course.write_groups(f"group,student\n{members}")
    mistyped = ["aa" if "aa" in members else "bb"]
    assert course.assert_export(sheet, zero_missing=True).list_items("no zeros") == mistyped
    course.read_roster(render_sheet(sheet, filled=False))
    rows, notices = course.export_csv(zero_missing=True)
    assert "b||||no|||20|no submission|" in rows
    assert notices.list_items("no zeros") == mistyped


def test_plain_csv_does_not_overwrite_a_sheet(course):
    with pytest.raises(UsageError, match="not an earlier export"):
        course.export_csv(destination=course.write_sheet(CANVAS_HEADER))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Sample-One", "Sample-One"),
        ("one@example.org", "one@example.org"),
        ("-2+3", "'-2+3"),
        (" +1", "' +1"),
        ("a;=1", "a;'=1"),
        ("\t=1", "'\t'=1"),
    ],
)
def test_escape_formula(value, expected):
    assert escape_formula(value) == expected
