"""Several tests in one nbgrader cell, each with its own points. The tests themselves are hidden."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from labkit.answers import Crashed, Function, Wrong, array, call, namespace_of, quietly
from labkit.diagnosis import diagnose, known_outputs
from labkit.scenes import Scene, scene

__all__ = ["Function", "Marks", "Scene", "expect", "scene"]

Test = Callable[[Function], object]


def expect(found: Any, expected: Any, tolerance: float = 2e-5, unit: float = 1.0) -> None:
    """Insist on the expected shape and values. The default tolerance admits a ridge of 1e-6."""
    expected = np.asarray(expected, dtype=float)
    found = array(found, expected.shape, "the result")
    if not (np.abs(found - expected) <= tolerance * (unit + np.abs(expected))).all():
        raise Wrong("the values are wrong")


class Marks:
    """The tests of one function.

    `parts` are right versions of the earlier tasks that it may build on. A test that fails is
    tried again with those in place of the student's own, so that one mistake costs once.
    """

    def __init__(self, function: Function, **parts: Function) -> None:
        self.versions = [function, _with_parts(function, parts)] if parts else [function]
        self.with_right_parts = self.versions[-1]
        self.outcomes: list[dict[str, Any]] = []

    def test(self, points: float, title: str) -> Callable[[Test], None]:
        """Run the decorated test now. Students may see the title, so keep values out of it."""
        return partial(self._run, points, title)

    def unchanged(self, points: float, *arguments: Any) -> None:
        """Award points for leaving the arguments alone, to a function that earned some already."""

        def test(run: Function) -> None:
            if not any(outcome["passed"] for outcome in self.outcomes):
                raise Wrong("no other test passed")
            run(*arguments, guard=True)

        self._run(points, "a usable result, with the arguments left unchanged", test)

    def total(self) -> "Score":
        """As a cell's last expression, this is the partial credit that nbgrader awards."""
        score = Score(sum(outcome["points"] for outcome in self.outcomes if outcome["passed"]))
        score.outcomes, score.function = self.outcomes, self.with_right_parts
        return score

    def _run(self, points: float, title: str, test: Test) -> None:
        problems = []
        for version in list(self.versions):
            try:
                with quietly():
                    test(partial(call, version))
            except Crashed as crash:
                problems.append(f"{crash.kind}: {crash} ({crash.where})")
            except AssertionError as failure:
                problems.append(str(failure))
            except Exception as error:
                raise BrokenTest(f"the test '{title}' raised {error!r}") from error
            else:
                # Try it first next time, since the other version may be one that hangs.
                self.versions.sort(key=lambda other: other is not version)
                break
        passed = len(problems) < len(self.versions)
        problem = "" if passed else problems[0]
        self.outcomes.append(
            {"title": title, "points": points, "passed": passed, "problem": problem}
        )


class BrokenTest(Exception):
    """A test failed for a reason that is not the student's."""

    blames_grader = True


class Score(float):
    outcomes: list[dict[str, Any]]
    function: Function

    def diagnose(self, name: str) -> dict[str, str]:
        return asdict(diagnose(name, self.function)) if name in known_outputs() else {}

    def _repr_markdown_(self) -> str:
        possible = sum(outcome["points"] for outcome in self.outcomes)
        failed = [f"- {o['title']}: {o['problem']}" for o in self.outcomes if not o["passed"]]
        return "\n".join([f"Hidden tests: {self:g} of {possible:g} points.\n", *failed]).strip()


def _with_parts(function: Any, parts: dict[str, Function]) -> Function:
    if hasattr(function, "with_parts"):  # a stand-in for a function in another process
        return function.with_parts(parts)

    def lent(*arguments: Any) -> Any:
        namespace = namespace_of(function)
        own = {name: namespace[name] for name in parts if name in namespace}
        namespace.update({name: parts[name] for name in own})
        try:
            return function(*arguments)
        finally:
            namespace.update(own)

    return lent
