"""An instructor adapts and extends the course, also after grading."""

import json
import re
from zipfile import ZipFile

import pytest
from helpers import (
    ASSIGNMENTS,
    ROOT,
    edit_notebook,
    get_cell,
    get_cell_index,
    get_lost_points,
    grade_all,
    read_files,
    set_manual_mark,
)
from support.masters import (
    append_config,
    create_small_course,
    list_plain_cells,
    load_assignment,
    make_cell,
    make_question,
    make_text,
    write_master,
)

from clusterlab.core.errors import BuildError
from clusterlab.core.files import remove_tree, write_atomically
from clusterlab.core.master import Master
from clusterlab.core.samples import SampleFactory
from clusterlab.nbgrader_adapter.pipelines import audit_assignment, build_assignment
from clusterlab.records.grades import load_student_grades
from clusterlab.storage.gradebook import load_registered_points

# Step 4 of release 1.0's guide, which appends to labkit/examples.py.
RELEASED_GUIDE_EXAMPLES = """
EXAMPLES["cluster_sizes"] = {
    "labels [0, 1] and K = 4": lambda f: {"sizes": array(f(np.array([0, 1]), 4), None, "sizes")}
}
"""


def read_guide_blocks(heading):
    guide = (ROOT / "docs" / "adding-a-task.md").read_text()
    section = guide.partition(f"\n## {heading}\n")[2]
    return re.findall(r"(?ms)^```\w+\n(.*?)\n```", section)


def append_text(path, text):
    with path.open("a") as file:
        file.write(f"\n{text}\n")


def submit_solution(assignment, student, **sources):
    samples = SampleFactory(assignment)
    samples.submit(student, samples.make_notebook(samples.get_solved_sources() | sources))


def read_notebook(assignment, step):
    return Master.read(assignment.get_directory(step) / assignment.master_path.name)


@pytest.mark.parametrize(
    ("name", "question", "core_points"),
    [("kmeans_gmm", "comparison", 74), ("gmm_cancer", "tuning", 40)],
)
def test_further_part_is_left_out_and_restored_with_its_marks(course, name, question, core_points):
    assignment = course.get_assignment(name)
    submit_solution(assignment, "sample")
    grade_all(assignment)
    set_manual_mark(assignment, "sample", question, 3, "Well put.")
    config_path = course.root / "nbgrader_config.py"
    original_config = config_path.read_text()

    append_config(course.root, read_guide_blocks("Leave out a part")[0])
    shortened = load_assignment(course.root, name)
    build_assignment(shortened, execute_solution=name == "gmm_cancer")
    release = read_notebook(shortened, "release")
    assert release.points == sum(load_registered_points(shortened).values()) == core_points
    text = "\n".join(cell.source for cell in release.cells)
    assert not re.search("Going further|[Cc]hallenge|<!-- (BEGIN|END)", text)
    known_outputs = json.loads(
        (course.root / "release" / name / "labkit/known_outputs.json").read_bytes()
    )
    assert known_outputs["tasks"].keys() == shortened.master.functions.keys()
    if name == "gmm_cancer":
        solution = read_notebook(shortened, "solution")
        assert [cell.id for cell in solution.cells] == [cell.id for cell in release.cells]
    assert grade_all(shortened)["sample"].total == core_points

    config_path.write_text(original_config)
    grade = grade_all(load_assignment(course.root, name))["sample"]
    assert (grade.scores[question], grade.comments) == (3, {question: "Well put."})
    assert get_lost_points(grade) == {}


@pytest.mark.parametrize("name", ASSIGNMENTS)
@pytest.mark.parametrize("part", ["further", "challenge"])
def test_remaining_cells_use_no_function_of_an_omitted_part(built, name, part):
    whole, shortened = load_assignment(built, name), load_assignment(built, name)
    shortened.course.config.Adaptation.leave_out = {name: [part]}
    omitted_functions = whole.master.functions.keys() - shortened.master.functions.keys()
    text = "\n".join(cell.source for cell in shortened.master.cells)
    assert omitted_functions
    assert [f for f in omitted_functions if re.search(rf"`{f}`|(?<![\w.]){f}\(", text)] == []


@pytest.mark.parametrize("guide", ["current", "released"])
def test_guide_adds_a_task(course, guide):
    text, answer, test, examples, catalogue = read_guide_blocks("Add a task")[:5]
    assignment = course.get_assignment("kmeans_gmm")
    submit_solution(assignment, "sample-early")
    if guide == "current":
        grade_all(assignment)
        set_manual_mark(assignment, "sample-early", "comparison", 7)
        append_text(assignment.catalogue_directory / "examples.py", examples)
    else:
        append_text(course.root / "labkit" / "examples.py", RELEASED_GUIDE_EXAMPLES)
    with edit_notebook(assignment.master_path) as master:
        index = get_cell_index(master, "hand-in")
        master["cells"][index:index] = [
            make_text("task-sizes", text),
            make_cell("answer", "cluster_sizes", answer),
            make_cell("test", "test_cluster_sizes", test, 4),
        ]
    # test_audit.py covers the other functions' entries.
    for path in assignment.catalogue_directory.glob("*.toml"):
        path.unlink()
    (assignment.catalogue_directory / "cluster_sizes.toml").write_text(catalogue)
    assignment = course.get_assignment("kmeans_gmm")
    build_assignment(assignment, execute_solution=False)
    report = audit_assignment(assignment, mutate=False)
    assert (len(report.styles), len(report.mistakes), report.list_faults()) == (1, 1, [])
    if guide == "released":
        return

    mistake = report.mistakes[0].variant
    submit_solution(assignment, "sample-right")
    submit_solution(assignment, "sample-wrong", cluster_sizes=mistake.source)
    grades = grade_all(assignment)
    assert (grades["sample-early"].points_so_far, grades["sample-early"].total) == (97, None)
    assert "cluster_sizes" in grades["sample-early"].reason
    assert grades["sample-right"].result.points == 94
    assert grades["sample-wrong"].result.tasks["test_cluster_sizes"].mistake == mistake.name


def test_guide_adds_an_assignment_and_other_grades_stay_final(course):
    finished = course.get_assignment("kmeans_gmm")
    submit_solution(finished, "sample")
    grade_all(finished)
    set_manual_mark(finished, "sample", "comparison", 7)
    untouched_directories = [
        finished.get_directory("release"),
        course.root / "autograded/sample/kmeans_gmm",
    ]
    before = list(map(read_files, untouched_directories))

    blocks = read_guide_blocks("Add an assignment")
    title, imports, answer, test, display, prompt, question, examples, catalogue = blocks
    cells = [
        make_text("title", title),
        make_cell("given", "imports", imports),
        make_cell("answer", "fit_line", answer),
        make_cell("test", "test_fit_line", test, 6),
        make_cell("given", "display", display),
        make_text("prompt", prompt),
        make_question("outliers", question, 4),
    ]
    write_master(course.root, cells, "regression")
    write_atomically(course.root / "catalogue/regression/examples.py", examples.encode())
    write_atomically(course.root / "catalogue/regression/fit_line.toml", catalogue.encode())
    assignment = course.get_assignment("regression")
    build_report = build_assignment(assignment)
    assert build_report.sandboxed_tests == {}
    with ZipFile(build_report.handouts[0]) as archive:
        assert b"the slope is 9.1" in archive.read("regression/labkit/recorded_experiments.json")
    audit = audit_assignment(assignment)
    assert (audit.list_faults(), audit.survivors) == ([], [])
    assert any(not result.is_passed for result in audit.near_misses)

    submit_solution(assignment, "sample")
    swapped = "def fit_line(x, y):\n    return np.polyfit(x, y, 1)[::-1]"
    submit_solution(assignment, "sample-swapped", fit_line=swapped)
    points = {student: grade.result.points for student, grade in grade_all(assignment).items()}
    assert points == {"sample": 6, "sample-swapped": 3}
    [grade] = load_student_grades(load_assignment(course.root, "kmeans_gmm"), ["sample"])
    assert grade.total == 97
    assert list(map(read_files, untouched_directories)) == before


def test_lowered_points_and_a_renamed_master_give_no_wrong_total(tmp_path):
    assignment = create_small_course(tmp_path, list_plain_cells())
    build_assignment(assignment, execute_solution=False)
    submit_solution(assignment, "sample")
    grade_all(assignment)
    set_manual_mark(assignment, "sample", "why", 2)
    with edit_notebook(assignment.master_path) as master:
        get_cell(master, "why")["metadata"]["nbgrader"]["points"] = 1.5
    grade = grade_all(load_assignment(tmp_path))["sample"]
    assert (grade.total, grade.reason) == (None, "to mark: why (marked above its 1.5 points)")

    assignment.master_path.rename(assignment.master_path.with_name("week1.ipynb"))
    remove_tree(tmp_path / "release")
    for step in (build_assignment, grade_all):
        with pytest.raises(BuildError, match="graded under the name lab.ipynb"):
            step(load_assignment(tmp_path))
