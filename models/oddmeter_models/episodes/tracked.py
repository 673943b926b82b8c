"""What the loop in `tracking` knows of each series: a fitted model, and a state that every point advances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models import episodes, evidence
from oddmeter_models.base.block import Arrays, Floats, Mask
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.table import records
from oddmeter_models.calibration.peaks import COLUMNS, HOURS
from oddmeter_models.constants import BLOCKS, POINTS
from oddmeter_models.evidence import SCALES, Residuals
from oddmeter_models.options import Policy

# The ages of `State.largest`. A range such as rate()'s smears a fault over several steps, and each would
# raise the threshold for the next. So evidence counts only once no alarm has followed it.
LATEST, WAITING, CONFIRMED = range(3)


class Model(NamedTuple):
    thresholds: NDArray[np.float32]  # [row, scale, side, column]; NaN until there is a fit
    weekly_job: Mask  # [row, hour of the week]
    usual_level: Floats  # [row]; the level of the last days, towards which a move is no fault; or NaN
    amplitude: Floats  # [row]; the range of the profile
    provisional: Mask  # [row]; seen for too short a time for `thresholds` to be enough


class State(NamedTuple):
    episode: NDArray[Any]  # [row]
    points: Floats  # [row, POINTS]
    blocks: Floats  # [row, BLOCKS]
    medians: Floats  # [row, scale]
    newest: NDArray[np.int64]  # [row]; the time of the last point, in steps
    noise: Floats  # [row]; widens the threshold of STEP
    largest: Floats  # [row, scale, age]; of the evidence so far, for as long as the model is provisional
    readings: Floats  # [row, scale]


class Settings(NamedTuple):
    first: int  # the first point's time, in steps
    step: int
    block: int  # steps
    patience: int  # steps
    sensitivity: float
    first_move: float  # the threshold of a series that is new and has never moved


def blank_model() -> Arrays:
    return {
        "thresholds": np.full((SCALES, 2, COLUMNS), np.nan, np.float32),
        "weekly_job": np.zeros(HOURS, bool),
        "usual_level": np.array(np.nan),
        "amplitude": np.array(0.0),
        "provisional": np.array(True),
    }


def blank_state() -> Arrays:
    return {
        "episode": episodes.blank(),
        "points": np.full(POINTS, np.nan),
        "blocks": np.full(BLOCKS, np.nan),
        "medians": np.full(len(evidence.AGES), np.nan),
        "newest": np.array(0, np.int64),
        "noise": np.array(1.0),
        "largest": np.zeros((SCALES, 3)),
        "readings": np.zeros(SCALES),
    }


def model_of(own: Arrays) -> Model:
    return Model(*(own[name] for name in Model._fields))


def state_of(own: Arrays) -> State:
    return State(records(own["episode"], episodes.EPISODE), *(own[name] for name in State._fields[1:]))


def settings_of(
    step: int, start: int = 0, policy: Policy | None = None, first_move: float = np.inf
) -> Settings:
    policy = policy or Policy()
    patience = max(policy.new_normal_after // step, 1)
    block = evidence.block_steps(step)
    return Settings(int(start) // step, step, block, patience, float(policy.sensitivity), first_move)


@uncounted
def column_of(model: Model, row: int, hour: int) -> int:
    """Of the thresholds, for an `hour` counted from a Monday at midnight."""
    return hour % 24 + (24 if model.weekly_job[row, hour % HOURS] else 0)


@kernel
def residuals_of(state: State, row: int, settings: Settings, ordered: Floats, spare: Floats) -> Residuals:
    return Residuals(state.points[row], state.blocks[row], state.medians[row], settings.block, ordered, spare)
