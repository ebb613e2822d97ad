"""The master's side and the student's side of an entry, as HTML that is safe to insert."""

from typing import Any

from markupsafe import Markup

from clusterlab.core.master import HEADING_PATTERN, CellKind, Master, MasterCell
from clusterlab.core.rubric import Rubric
from clusterlab.marking.messages import CellView, ItemView
from clusterlab.rendering.code import render_python
from clusterlab.rendering.environment import load_templates
from clusterlab.rendering.markdown import render_markdown
from clusterlab.storage.results import GradingResult


def build_cell_view(
    master: Master, cell: MasterCell, rubric: Rubric, has_comment_field: bool
) -> CellView:
    function = master.tests.get(cell, "")
    prompt, model_answer = _find_prompt(master, cell), Markup()
    if cell.is_task:
        prompt += f"\n\n{rubric.model_answer}"
    elif function:
        model_answer = render_python(master.functions[function].source)
    elif rubric.model_answer:
        is_code = _get_raw_cell(master, cell)["cell_type"] == "code"
        model_answer = (render_python if is_code else render_markdown)(rubric.model_answer)
    return CellView(
        get_cell_title(master, cell),
        cell.points,
        [
            ItemView(item.text, item.points, str(render_markdown(item.text)))
            for item in rubric.items
        ],
        rubric.scaled_from,
        render_template(
            "reference.html",
            prompt=prompt,
            model_answer=model_answer,
            is_test=cell.kind is CellKind.TEST,
        ),
        str(render_markdown(rubric.guidance)),
        has_comment_field,
    )


def render_work(master: Master, cell: MasterCell, result: GradingResult) -> str:
    """The student's answer or code for `cell`, with whatever else may bear on its mark."""
    answer = result.answers.get(cell.id, "")
    other_cells = master.graded_cells if cell.is_task or not answer else []
    return render_template(
        "work.html",
        result=result,
        is_test=cell.kind is CellKind.TEST,
        is_task=cell.is_task,
        is_unreadable=result.is_unreadable,
        task=result.tasks.get(cell.id),
        answer=answer,
        is_unanswered=cell.id in result.unanswered,
        other_answers=[
            (get_cell_title(master, other), result.answers[other.id])
            for other in other_cells
            if other != cell and result.answers.get(other.id)
        ],
        other_code=[task for task in result.tasks.values() if cell.is_task and task.code],
    )


def get_cell_title(master: Master, cell: MasterCell) -> str:
    """The heading above the cell, with the cell's id if graded cells share the heading."""
    is_shared = sum(other.title == cell.title for other in master.graded_cells) > 1
    return f"{cell.title} ({cell.id})" if cell.title and is_shared else cell.title or cell.id


def render_template(name: str, **values: Any) -> str:
    return load_templates("clusterlab.marking").get_template(name).render(values)


def _get_raw_cell(master: Master, cell: MasterCell) -> Any:
    return master.notebook["cells"][master.cells.index(cell)]


def _find_prompt(master: Master, cell: MasterCell) -> str:
    """The text cells above `cell`, back to the last heading or the previous graded cell."""
    parts = []
    for other in reversed(master.cells[: master.cells.index(cell)]):
        if other.kind in (CellKind.TEST, CellKind.QUESTION):
            break
        if other.kind is CellKind.TEXT:
            if HEADING_PATTERN.search(other.source):
                parts.append(other.prompt)
                break
            parts.append(other.source)
    return "\n\n".join(reversed(parts)) or cell.prompt
