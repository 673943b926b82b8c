"""How the content of a file gets from each stored format to the next. A new format is a new step here.

Steps run in memory whenever an older file is read, and the file stays as it is until it is next saved.
So a kill at any moment leaves only whole files, each of which names its own format.

A step may simply drop the arrays of a model or of its streaming state: a watch refits what it cannot load.
"""

from collections.abc import Callable

import numpy as np

from oddmeter_models.base.block import Arrays

Groups = dict[str, Arrays]


def _to_format_2(groups: Groups) -> Groups:
    """The scoring core is new but for Donut's networks, which no longer store their random draws."""
    groups = dict(groups)
    if "model" in groups:
        groups["model"] = {
            name: array
            for name, array in groups["model"].items()
            if name.startswith("shared/donut/") and not name.endswith(("/z_draws", "/x_draws"))
        }
    if scorer := groups.pop("scorer", None):
        groups["alarmed"] = {"keys": scorer["keys"][np.flatnonzero(scorer["alarmed_for"])]}
    return groups


STEPS: tuple[Callable[[Groups], Groups], ...] = (_to_format_2,)  # the first takes format 1
