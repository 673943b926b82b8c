"""Situations from on-call life, each with one right reaction, at shipped defaults and three steps."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest

from tests.models.replaying import DAY, HOUR, MINUTE, replay

START = int(datetime(2026, 3, 4, tzinfo=UTC).timestamp())  # a Wednesday; the scored days end on a Saturday
HISTORY, END = 14 * DAY, 18 * DAY
ONSET = HISTORY + 11 * HOUR + 20 * MINUTE


@dataclass
class Situation:
    values: np.ndarray
    lasts: int = 0  # seconds from ONSET in which alarms are allowed
    held_from: int | None = None  # seconds from ONSET; from then until `held_to`, every point must alarm
    held_to: int = 0


def situations(step):
    random = np.random.default_rng(step)
    time = np.arange(0, END, step)
    hour = time % DAY / HOUR
    weekend = (time // DAY + 2) % 7 >= 5

    def jitter(share=0.02):
        return random.normal(1, share, len(time))

    def requests():
        return (800 - 450 * np.cos((hour - 3) * np.pi / 12)) * jitter()

    def span(seconds, start=ONSET):
        return (time >= start) & (time < start + seconds)

    def caught(values, seconds):
        return Situation(values, seconds, 0, step)

    def held(values, seconds):
        return Situation(values, seconds, 0, seconds)

    def disk():
        return 7e11 + 3e4 * time + random.normal(0, 1e6, len(time))

    def errors(per_day):
        return random.poisson(per_day * step / DAY, len(time)).astype(float)

    backup = 900 * ((hour >= 1.5) & (hour < 1.9))
    office = 40 + 300 * np.clip(np.sin((hour - 7) * np.pi / 11), 0, 1) * (hour > 7) * ~weekend
    bursts = (errors(30) > 0) * np.minimum(random.lognormal(1, 1, len(time)), 30)
    past_incidents = sum(span(HOUR, ONSET - days * DAY) for days in (2, 5, 9))
    load = (800 - 450 * np.cos(hour * np.pi / 12)) * random.normal(1, 0.01, 18)[time // DAY]
    blips = np.isin(time, step * random.choice(HISTORY // step, 8))
    leak = span(8 * HOUR) * (time - ONSET) / (8 * HOUR)
    return {
        "steady traffic": Situation(requests()),
        "skewed latency": Situation(random.gamma(6, 0.01, len(time))),
        "an error now and then": Situation(errors(2)),
        "bursts of errors": Situation(bursts),
        "a constant": Situation(np.full(len(time), 8.0)),
        "a disk that fills": Situation(disk()),
        "a gap while a disk fills": Situation(np.where(span(7 * HOUR), np.nan, disk())),
        "steady growth": Situation(requests() * 1.02 ** (time / DAY)),
        "an office": Situation(office * jitter()),
        "a nightly backup": Situation(requests() + backup),
        "a heap between collections": Situation((1 + time // step % 37 / 20) * 3e8 * jitter(0.005)),
        "a size that is measured daily": Situation(np.cumsum(random.gamma(30, 1, 20))[(time + HOUR) // DAY]),
        "an autoscaler": Situation(np.round(load / 150)),
        "a long gap": Situation(np.where(span(5 * HOUR), np.nan, requests())),
        "every other point lost": Situation(np.where(random.random(len(time)) < 0.5, np.nan, requests())),
        "a spike": caught(requests() * (1 + 0.5 * span(step)), step),
        "a dip within the daily range": caught(requests() * (1 - 0.4 * span(3 * step)), 3 * step),
        "the backup at noon": caught(requests() + backup + 900 * span(20 * MINUTE), 20 * MINUTE),
        "a flood of errors": caught(errors(2) + 50 * span(3 * step), 3 * step),
        "far more than the usual bursts": caught(bursts + 500 * span(3 * step), 3 * step),
        "a blip on a disk that fills": held(disk() + 3e9 * span(30 * MINUTE), 30 * MINUTE),
        "a replica lost": held(8.0 - span(30 * MINUTE), 30 * MINUTE),
        "down for good after a few blips": Situation(
            1.0 - blips - span(3 * HOUR), 3 * HOUR, 9 * step, 3 * HOUR
        ),
        "noisy traffic that stops": Situation(
            random.lognormal(4, 0.25, len(time)) * ~span(2 * HOUR), 2 * HOUR, 7 * step, 2 * HOUR
        ),
        "an outage": held(requests() * ~span(8 * HOUR), 8 * HOUR),
        "half of the traffic lost": held(requests() * (1 - 0.5 * span(3 * HOUR)), 3 * HOUR),
        "the fourth outage": held(requests() * ~span(2 * HOUR) * (1 - past_incidents), 2 * HOUR),
        "an outage longer than a night": Situation(requests() * ~span(20 * HOUR), 20 * HOUR, 0, 10 * HOUR),
        "a leak": Situation(requests() * (1 + leak), 8 * HOUR, 4 * HOUR, 8 * HOUR),
        "a lasting change": Situation(requests() * (1 + 0.7 * (time >= ONSET)), DAY, 0, 2 * HOUR),
    }


@cache
def alarms_at(step):
    cases = situations(step)
    values = np.stack([case.values for case in cases.values()])
    scores = replay(values, HISTORY // step, start=START, step=step, refit=2 * DAY // step)
    return dict(zip(cases, zip(cases.values(), scores.score > 1, strict=True), strict=True))


@pytest.mark.parametrize("name", situations(HOUR))
@pytest.mark.parametrize("step", [15, 60, 300])
def test_the_default_reacts_rightly_to(name, step):
    case, alarms = alarms_at(step)[name]
    since_onset = np.arange(HISTORY, END, step) - ONSET
    stray = since_onset[alarms & ((since_onset < 0) | (since_onset >= case.lasts))]
    assert not len(stray), f"false alarms at {stray / HOUR} hours from the onset"
    if case.held_from is not None:
        assert alarms[(since_onset >= case.held_from) & (since_onset < case.held_to)].all()
