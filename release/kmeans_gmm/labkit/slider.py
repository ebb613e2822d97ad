"""Stepping through an algorithm's iterations."""

import io
from collections.abc import Callable, Sequence
from functools import cache

from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def step_through(
    draw: Callable[[int, Axes], object], last: int, stills: Sequence[int], unit: str = "iteration"
) -> None:
    """Show draw(step, ax) under a slider from 0 to last, or as stills where widgets cannot run."""

    def picture(steps: Sequence[int], size: tuple[float, float]) -> bytes:
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots(1, len(steps), squeeze=False)[0]
        for step, ax in zip(steps, axes, strict=True):
            draw(step, ax)
            ax.set_title(f"After {step} {unit}{'s' * (step != 1)}" if step else "Start")
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=90)
        return png.getvalue()

    bundle: dict[str, object] = {
        "text/plain": "<the iterations, step by step>",
        "image/png": picture(stills, (3.6 * len(stills), 3.5)),
    }
    try:
        import ipywidgets
    except ImportError:
        display(bundle, raw=True)
        return

    frame = cache(lambda step: picture([step], (6, 4.8)))
    image = ipywidgets.Image(value=frame(0), format="png", width=540)
    slider = ipywidgets.IntSlider(min=0, max=last, description=unit.title())
    slider.observe(lambda change: setattr(image, "value", frame(change.new)), names="value")
    # One output with both forms: each viewer shows the richest one that it can.
    display(ipywidgets.VBox([slider, image])._repr_mimebundle_() | bundle, raw=True)
