"""Calling a student's function, and reading its result in any reasonable form."""

import copy
import inspect
import io
import linecache
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

Function = Callable[..., Any]
PLACES = ("first", "second", "third", "fourth", "fifth", *["later"] * 20)


class Wrong(AssertionError):
    """A result breaks the task's contract. The message completes "With this input, ..."."""

    def __init__(self, message: str, values: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.values = values


class Crashed(AssertionError):
    """The student's code raised an exception."""

    def __init__(self, function: Function, error: BaseException) -> None:
        super().__init__(str(error))
        # A function that runs in another process reports these two itself.
        self.kind: str = getattr(error, "kind", type(error).__name__)
        self.where: str = getattr(error, "where", "")
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_globals is namespace_of(function) and not hasattr(error, "where"):
                source = linecache.getline(frame.f_code.co_filename, line).strip()
                self.where = f"line {line}, in {frame.f_code.co_name}: {source}"


def namespace_of(function: Function) -> dict[str, Any]:
    return getattr(inspect.unwrap(function), "__globals__", {})


@contextmanager
def quietly() -> Iterator[io.StringIO]:
    """Printing and warnings are no mistake, so keep them out of the verdict."""
    printed = io.StringIO()
    with warnings.catch_warnings(action="ignore"), redirect_stdout(printed):  # noqa: SIM117
        with redirect_stderr(printed):
            yield printed


def call(function: Function, *arguments: Any, guard: bool = False) -> Any:
    """Call function on copies of the arguments. With guard, insist that it leaves them alone."""
    copies = copy.deepcopy(arguments)
    try:
        result = function(*copies)
    except (Exception, SystemExit) as error:
        raise Crashed(function, error) from None
    if guard:
        for place, before, after in zip(PLACES, arguments, copies, strict=False):
            if not _same(before, after):
                raise Wrong(f"the function changes its {place} argument")
    if result is None:
        raise Wrong("the function returns None")
    return result


def _same(before: Any, after: Any) -> bool:
    if hasattr(before, "__dict__"):
        return all(_same(old, getattr(after, name, None)) for name, old in vars(before).items())
    return np.array_equal(before, after)


def array(value: Any, shape: tuple[int, ...] | None, name: str) -> np.ndarray:
    """Value as finite floats of this shape. Axes of length 1 may be extra or absent."""
    wanted = "a number" if shape == () else "an array of numbers"
    try:
        numbers = np.asarray(value)
        if numbers.dtype.kind not in "biufO" or value is None:
            raise TypeError
        numbers = numbers.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise Wrong(f"{name} should be {wanted}, but is of type {type(value).__name__}") from None
    if shape is None:
        shape = (numbers.size,)
    if numbers.squeeze().shape != tuple(length for length in shape if length != 1):
        wanted = "be a single number" if shape == () else f"have shape {shape}"
        raise Wrong(f"{name} should {wanted}, but has shape {numbers.shape}")
    if not np.isfinite(numbers).all():
        raise Wrong(f"{name} holds {'NaN' if np.isnan(numbers).any() else 'an infinity'}")
    return numbers.reshape(shape)


def as_labels(labels: Any) -> np.ndarray:
    """Labels given as a list, a column or whole floats, as integers of shape (N,)."""
    return np.ravel(labels).astype(int)


def labels(value: Any, n: int, k: int) -> np.ndarray:
    found = array(value, (n,), "the array of labels")
    if not np.isin(found, range(k)).all():
        raise Wrong(f"the labels should be whole numbers from 0 to {k - 1}", found)
    return found


def probabilities(value: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    found = array(value, shape, name)
    if not np.allclose(found.sum(axis=-1), 1, atol=1e-4):
        what = f"each row of {name}" if found.ndim > 1 else name
        raise Wrong(f"{what} should sum to 1, but does not", found)
    return found


def unpack(value: Any, *names: str) -> Any:
    if not isinstance(value, tuple | list):
        received = f"one {type(value).__name__}"
    elif len(value) != len(names):
        received = str(len(value))
    else:
        return value
    raise Wrong(f"it should return {len(names)} values ({', '.join(names)}), not {received}")


def fields(model: Any) -> tuple[Any, Any, Any]:
    """A returned model's mu, sigma and pi."""
    if not all(hasattr(model, name) for name in ("mu", "sigma", "pi")):
        raise Wrong(f"the model should be a GMModel, but is of type {type(model).__name__}")
    return model.mu, model.sigma, model.pi
