"""How long a watch's series wait before they alert, and how long they are held."""

from dataclasses import dataclass
from typing import Self

from oddmeter.config.schema import Watch
from oddmeter.promql import fill_intervals
from oddmeter.sources.lookback import LOOKBACK, smear

BLIP, MOST_BLIP_STEPS = 120, 8  # seconds, and steps; nobody can act on a fault that is over so soon
MOST_SMEAR = 900  # seconds; a longer range has averaged a blip away
GAUGE_SMEAR_STEPS = 5  # a gauge may be an average already, and Prometheus repeats a last sample

# A longer hold merges more relapses into one page, and resolves later.
HOLD_STEPS = 10
LONGEST_HOLD = 1800  # seconds
FEWEST_HOLD_STEPS = 2  # outlasts one late or missing point, however long the step


@dataclass(frozen=True)
class Timing:
    step: int
    points: int  # anomalous ones, that make an episode fire
    hold: int  # seconds
    smear: int  # seconds for which a fault still shows after it is over
    is_literal: bool  # `points` must be scored above 1 in a row, as in a Prometheus rule's `for`

    @classmethod
    def of(cls, watch: Watch) -> Self:
        step, alert = watch.step, watch.alert
        hold = alert.keep_firing_for
        if hold is None:
            hold = max(min(HOLD_STEPS * step, LONGEST_HOLD), FEWEST_HOLD_STEPS * step)
        of_gauge = min(LOOKBACK, GAUGE_SMEAR_STEPS * step)
        ranges = (smear(fill_intervals(query, step)) or of_gauge for query in watch.features.values())
        smeared = -(-min(max(ranges), MOST_SMEAR) // step)
        blip = max(min(BLIP // step, MOST_BLIP_STEPS), 1)
        is_literal = alert.for_ is not None or alert.per == "series"
        points = (alert.for_ or 0) // step + 1 if is_literal else blip + smeared
        return cls(step, points, hold, (smeared - 1) * step, is_literal)
