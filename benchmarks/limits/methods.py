"""Each method gives [series, minute]: whether its alert fires."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from benchmarks.limits.families import HISTORY, HOUR
from oddmeter_models.base.block import Block, Floats, Mask
from oddmeter_models.limits.forecaster import Forecaster, summarise

START = 1_700_000_040
WITHIN = 24 * HOUR


def oddmeter(values: Floats) -> Mask:
    """As a new watch does it: the history is summarised, and the rest streamed."""
    block = Block(np.arange(len(values), dtype=np.uint64), values[:, None], START, 60)
    now, forecaster = START + 60 * HISTORY, Forecaster("above")
    forecaster.recall(summarise(block.between(START, now), "above"))
    danger = forecaster.advance(block.between(now, block.end), 1, 60 * WITHIN).danger
    return np.pad(danger, [(0, 0), (HISTORY, 0)])


def predict_linear(values: Floats, points: int, ahead: int) -> Floats:
    """The least-squares line through the last `points`, `ahead` minutes on. NaN until there are so many."""
    time = np.arange(values.shape[1])

    def sums(terms: Floats) -> Floats:
        total = np.cumsum(np.pad(terms, [(0, 0), (1, 0)]), axis=1)
        return np.pad(
            total[:, points:] - total[:, :-points], [(0, 0), (points - 1, 0)], constant_values=np.nan
        )

    mean, centre = sums(values) / points, time - (points - 1) / 2
    slope = (sums(values * time) / points - mean * centre) * 12 / (points**2 - 1)
    return mean + slope * (time + ahead - centre)


def linear_rule(values: Floats, hours: int, ahead: int = WITHIN, used: float = 0) -> Mask:
    """`predict_linear(x[hours], ahead) > 1 and x > used`, with `for: 1h`."""
    holds = (predict_linear(values, hours * HOUR + 1, ahead) > 1) & (values > used)
    return minimum_filter1d(holds, HOUR + 1, origin=HOUR // 2)


def node_mixin(values: Floats) -> Mask:
    """Either severity of NodeFilesystemSpaceFillingUp."""
    return linear_rule(values, 6, used=0.6) | linear_rule(values, 6, 4 * HOUR, used=0.8)
