"""What scoring a block gives. NaN means unknown."""

from dataclasses import dataclass

from oddmeter_models.base.block import Floats, Mask


@dataclass(frozen=True)
class Scores:
    score: Floats  # [entity, time]; above 1 is anomalous
    value: Floats  # [entity, feature, time]; the points scored, after `missing` was applied
    expected: Floats  # [entity, feature, time]
    lower: Floats  # [entity, feature, time]; NaN without a band, and on a side that `direction` ignores
    upper: Floats  # [entity, feature, time]
    by_detector: dict[str, Floats]  # [entity, time] each
    contribution: Floats  # [entity, feature, time]; shares that sum to 1
    young: Mask  # [entity]; not fitted yet, so scored with caution
