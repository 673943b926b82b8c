"""A steady verdict from a forecast that wavers.

Danger begins at the limit, or when a trusted forecast has stood for a while and is `within` reach. It ends
soon after a clean-up or a rise of the limit, and later if the series only levels off, well short of it.
"""

import numpy as np

from oddmeter_models.base.clock import DAY, HOUR
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.limits.constants import CALM, CLOSE, CONFIRM, LEEWAY, RELEASE, WAIT
from oddmeter_models.limits.state import Course


@uncounted
def judge(course: Course, now: int, seconds: float, headroom: float, limit: float, within: int) -> None:
    """`since` is when the forecast began to disagree with the verdict, and `cleaned` when a clean-up showed.

    `worst` and `closest` are the least headroom in this danger, without the profile and with it.
    `pace` is the segment that saw the climb when it was last advancing.
    """
    is_threat = seconds == 0 or (course.trusted > 0 and seconds <= RELEASE * within)
    is_close = headroom < CLOSE * (limit - course.lowest)
    if not course.danger:
        course.since = np.fmin(course.since, now) if is_threat else np.nan
        if seconds <= within and now - course.since >= min(WAIT * seconds, HOUR):
            course.danger, course.worst, course.closest, course.pace = 1, np.inf, np.inf, 0
        else:
            return
    if is_threat and limit - course.level < course.worst:
        course.pace = min(course.segment, DAY)
    course.worst, course.closest = np.fmin(course.worst, limit - course.level), min(course.closest, headroom)
    if is_threat or is_close:
        course.since = course.cleaned = np.nan
        return
    is_cleaned = headroom > LEEWAY * course.closest
    is_cleaned &= not limit - course.level - course.worst <= RELEASE * max(course.habit, course.ripple)
    course.since = np.fmin(course.since, now)
    course.cleaned = np.fmin(course.cleaned, now) if is_cleaned else np.nan
    if now - course.cleaned >= CONFIRM or now - course.since >= course.pace + CALM:
        end(course)


@uncounted
def end(course: Course) -> None:
    course.danger, course.since, course.cleaned = 0, np.nan, np.nan
