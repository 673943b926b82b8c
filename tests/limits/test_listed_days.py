from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddmeter.backtest.replay import replay
from oddmeter.config.load import build, parse_config
from oddmeter.config.schema import Prometheus
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.tasks import Task
from oddmeter_models.base.table import by_series, under
from oddmeter_models.forecast import profile
from tests.backtest.making import backtest, read_scores
from tests.limits.test_calendar_days import ics
from tests.pipeline.fleet import START, Fleet, watch_with
from tests.support.command import write_config

STEP, HOUR, DAY = 300, 12, 288  # seconds, then points
HOLIDAY, END = 15 * DAY, 18 * DAY  # START is a Wednesday, so the holiday is a Thursday
LIKENESS = (0.4, 0.6, 1)  # a weekend, something between, and a workday


def day_of(point, start=START):
    return f"{datetime.fromtimestamp(start + point * STEP, UTC):%F}"


def traffic(listed=(HOLIDAY,), start=START, shift=0):
    """[likeness, point]. One day's level turns into the next in three hours. The day begins `shift` late."""
    points = np.arange(END) - shift
    busy = np.tile(np.where((start // 86400 + points // DAY + 3) % 7 < 5, 1, 0.4), (3, 1))
    for first in listed:
        busy[:, (points >= first) & (points < first + DAY)] = np.array(LIKENESS)[:, None]
    smooth = np.array([np.convolve(np.pad(each, 18, "edge"), np.ones(37) / 37, "valid") for each in busy])
    noise = np.random.default_rng(0).normal(1, 0.02, busy.shape)
    return smooth * (500 - 250 * np.cos(2 * np.pi * points / DAY)) * noise


def shop(**settings):
    return watch_with(**{"step": "5m", "calendar": {"dates": day_of(HOLIDAY)}} | settings)


def scores(values, watch):
    fleet = Fleet(values, STEP)
    scored = replay(watch, fleet.read(START, fleet.at(END)), fleet.at(14 * DAY))
    return np.pad(scored.scores.score, [(0, 0), (14 * DAY, 0)])


@pytest.mark.parametrize("detectors", [None, ["gaussian"]])
def test_a_listed_day_may_be_like_a_weekend_or_a_workday_or_between(detectors):
    assert (scores(traffic(), shop(detectors=detectors)) <= 1).all()


def test_without_the_calendar_it_alarms_and_other_days_score_the_same():
    plain = scores(traffic(), shop(calendar=None))
    assert (plain[:, HOLIDAY : HOLIDAY + DAY] > 1).any(axis=1).tolist() == [True, True, False]
    assert_array_equal(scores(traffic(), shop(calendar={"dates": "2030-01-01"})), plain)


def test_the_day_is_that_of_the_watchs_time_zone():
    values = traffic(shift=10 * HOUR)
    assert (scores(values, shop(timezone="Pacific/Honolulu")) <= 1).all()
    assert (scores(values, shop()) > 1).any()


@pytest.mark.parametrize("left", [0, 0.15])
def test_an_outage_on_a_listed_day_alarms_and_is_held(left):
    values, outage = traffic(), slice(HOLIDAY + 10 * HOUR, HOLIDAY + 16 * HOUR)
    values[:, outage] *= left
    alarmed = scores(values, shop()) > 1
    assert alarmed[:, outage].all()
    assert not alarmed[:, outage.stop + HOUR :].any()


def test_listed_days_are_not_learnt_as_workdays():
    week_off = [day * DAY for day in (7, 8, 9, 12, 13)]
    fleet, noon = Fleet(traffic(week_off), STEP), np.array([START + 14 * 86400 + 12 * 3600])

    def profile_at_noon(calendar):
        own = by_series(under("own/baseline/profile", fleet.fit(shop(calendar=calendar), 14 * DAY).arrays))
        rows = np.arange(3)
        return profile.transform_of(own, rows).inverse(profile.predict(own, rows, noon, STEP, "UTC").expected)

    assert_allclose(profile_at_noon({"dates": list(map(day_of, week_off))}), 750, rtol=0.05)
    assert profile_at_noon(None).min() < 600


def test_a_calendar_that_lists_all_of_history_keeps_the_last_model():
    fleet, every_day = Fleet(traffic(), STEP), {"dates": [day_of(day * DAY) for day in range(18)]}
    pipeline = Pipeline(shop(calendar=every_day), fleet.at(HOLIDAY))
    for watch in (shop(), pipeline.watch):
        pipeline.adopt(fleet.fit(watch, HOLIDAY))
    assert (fleet.play(pipeline, END)[:, HOLIDAY:] <= 1).all()


def test_an_edit_takes_effect_at_once_and_keeps_the_model(tmp_path):
    (file := tmp_path / "sales.ics").write_text(ics())
    fleet, watch = Fleet(traffic(), STEP), shop(calendar={"ics_file": file})
    task, plain = (
        Task(build(Prometheus, url="http://127.0.0.1:9090"), each, None) for each in (watch, shop())
    )
    pipeline, trained_with = Pipeline(watch, fleet.at(14 * DAY)), task.training_fingerprint
    pipeline.adopt(fleet.fit(watch, 14 * DAY))
    fleet.play(pipeline, HOLIDAY - 8 * HOUR)
    file.write_text(ics(f"DTSTART;VALUE=DATE:{day_of(HOLIDAY).replace('-', '')}"))
    assert not (fleet.play(pipeline, END) > 1).any()
    assert task.training_fingerprint != trained_with
    assert task.model_fingerprint == plain.model_fingerprint


def test_a_watch_adds_to_the_calendar_of_the_defaults_or_opts_out(tmp_path):
    text = b"""
    prometheus: {url: "http://127.0.0.1:9090"}
    defaults:
      calendar: {country: NO, ics_file: sales.ics}
    watches:
      - {name: a, query: a, calendar: {dates: [2027-03-08]}}
      - {name: b, query: b, calendar: null}
    """
    (tmp_path / "sales.ics").write_text(ics())
    a, b = parse_config(text, tmp_path / "oddmeter.yaml").watches
    assert (a.calendar.country, len(a.calendar.dates), b.calendar) == ("NO", 1, None)


def test_a_backtest_on_prometheus_keeps_to_the_calendar(start_prometheus, unique, tmp_path):
    prometheus = start_prometheus()  # the shared one takes no samples this old
    monday = (int(prometheus.value("vector(time())")) // 86400 - 19 + 3) // 7 * 7 - 3
    start = monday * 86400
    prometheus.seed([{"__name__": unique}], start + STEP * np.arange(END), traffic(start=start)[:1])

    def peak(calendar):
        watch = {
            "name": "shop",
            "query": unique,
            "step": "5m",
            "detectors": ["seasonal"],
            "calendar": calendar,
        }
        config = write_config(
            tmp_path / "c.yaml", {"prometheus": {"url": prometheus.url}, "watches": [watch]}
        )
        span = "--end", start + STEP * (END - 1), "--duration", "3d"
        backtest("--config", config, "--watch", "shop", *span, "--scores", tmp_path / "out.csv")
        return np.nanmax(list(read_scores(tmp_path / "out.csv")[1].values()))

    assert peak({"dates": [day_of(HOLIDAY, start)]}) <= 1 < peak(None)
