"""Hysteresis: a steady verdict from a forecast that wavers.

Danger begins at the limit, or when a trusted forecast has stood for a while and is `within` reach. It ends
soon after a clean-up or a rise of the limit, and later if the series only levels off, well short of it.
"""

import numpy as np

from oddmeter_models.base.clock import DAY, HOUR
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.limits.constants import CALM, CLOSE, CONFIRM, RELEASE, TOLERANCE, WAIT
from oddmeter_models.limits.state import Stats


@uncounted
def judge(stats: Stats, now: int, seconds: float, headroom: float, limit: float, within: int) -> None:
    """`since` is when the forecast began to disagree with the verdict, and `cleaned` when a clean-up showed.

    `worst` and `closest` are the least headroom in this danger, without the profile and with it.
    `last_segment` is the segment that saw the climb when it was last advancing.
    """
    is_threat = seconds == 0 or (stats.trusted > 0 and seconds <= RELEASE * within)
    is_close = headroom < CLOSE * (limit - stats.lowest)
    if not stats.danger:
        stats.since = np.fmin(stats.since, now) if is_threat else np.nan
        if seconds <= within and now - stats.since >= min(WAIT * seconds, HOUR):
            stats.danger, stats.worst, stats.closest, stats.last_segment = 1, np.inf, np.inf, 0
        else:
            return
    if is_threat and limit - stats.level < stats.worst:
        stats.last_segment = min(stats.segment, DAY)
    stats.worst, stats.closest = (np.fmin(stats.worst, limit - stats.level), min(stats.closest, headroom))
    if is_threat or is_close:
        stats.since = stats.cleaned = np.nan
        return
    is_cleaned = headroom > TOLERANCE * stats.closest
    is_cleaned &= not limit - stats.level - stats.worst <= RELEASE * max(stats.drawdown, stats.ripple)
    stats.since = np.fmin(stats.since, now)
    stats.cleaned = np.fmin(stats.cleaned, now) if is_cleaned else np.nan
    if now - stats.cleaned >= CONFIRM or now - stats.since >= stats.last_segment + CALM:
        end(stats)


@uncounted
def end(stats: Stats) -> None:
    stats.danger, stats.since, stats.cleaned = 0, np.nan, np.nan
