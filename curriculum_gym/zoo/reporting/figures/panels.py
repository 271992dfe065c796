"""The panels that runs have data for, in a report and in a run's own plot alike."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from curriculum_gym.zoo.reporting.figures.forgetting import draw_forgetting
from curriculum_gym.zoo.reporting.figures.over_time import Arms, Legend, draw_quantity
from curriculum_gym.zoo.reporting.figures.scales import draw_scales, sensitivities
from curriculum_gym.zoo.reporting.figures.taught import draw_taught
from curriculum_gym.zoo.reporting.forgetting import forgetting

# Figures of a single arm are drawn for this many arms, so that a sweep's page stays small.
MAX_ARMS_DRAWN = 8
_MAX_PARAMETERS = 12
_SCALES = (
    "A length scale is how far a parameter must move before the agent's results change, as the "
    "teacher measured it. A bar counts how many fit into the parameter's range, so the longer it "
    "is, the more that parameter matters."
)


class Panel(NamedTuple):
    """One picture, for a ``section`` of the page. ``draw`` returns the entries for its legend.

    ``arm`` is the label of the one arm that it shows, if any, and ``note`` explains it.
    """

    section: str
    title: str
    draw: Callable[[Axes], Legend]
    arm: str = ""
    note: str = ""
    over_time: bool = True
    height: float = 3.0


def panels(arms: Arms, metric: str) -> Iterator[Panel]:
    """A new figure gets a line here. One that shows a single run of an arm shows its first."""
    runs = [run for own in arms.values() for run in own]
    for name in list(dict.fromkeys(n for run in runs for n in run.moved))[:_MAX_PARAMETERS]:
        yield Panel("taught", f"Taught {name}", partial(draw_taught, arms=arms, name=name))
    for index, (label, own) in enumerate(list(arms.items())[:MAX_ARMS_DRAWN]):
        if earlier := forgetting(own[0], metric):
            yield Panel(
                "forgetting", "Earlier tasks", partial(draw_forgetting, found=earlier), label
            )
        if found := sensitivities(own):
            draw = partial(draw_scales, found=found, index=index)
            yield Panel("taught", "Which parameters matter", draw, label, _SCALES, over_time=False)
    for quantity in dict.fromkeys(quantity for run in runs for quantity in run.series):
        draw = partial(draw_quantity, arms=arms, quantity=quantity)
        yield Panel("training", quantity.title, draw, note=quantity.note)
