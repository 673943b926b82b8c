from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.limits import families, methods
from benchmarks.limits.judging import judge
from oddmeter_models.limits.forecaster import Forecaster, summarise
from tests.models.replaying import MONDAY, block_of

HOUR, DAY = 60, 1440  # minutes


def outlook_of(values, limit=1, within=DAY, side="above", **grid):
    return Forecaster(side).advance(block_of(np.atleast_2d(values), **grid), limit, 60 * within)


def dangers(outlook, series=0):
    """The first point of each, and the first after it."""
    return (
        np.flatnonzero(np.diff(outlook.danger[series], prepend=False, append=False)).reshape(-1, 2).tolist()
    )


def noise(size, scale=0.001, seed=0):
    return np.random.default_rng(seed).normal(0, scale, size)


def disk(days=12, swing=0.3, onset=8 * DAY, fills_in=2 * DAY):
    """A daily sawtooth from 0.3 up, with a fault that adds 1 in `fills_in`."""
    time = np.arange(days * DAY)
    return (
        0.3 + swing * ((time + 200) % DAY) / DAY + np.maximum(time - onset, 0) / fills_in + noise(len(time))
    )


@pytest.mark.parametrize("swing", [0.01, 0.3])
def test_a_disk_that_starts_to_fill_is_in_danger_once_until_it_is_cleaned_up(swing):
    values, cure = disk(swing=swing), 8 * DAY + 18 * HOUR
    full = np.argmax(values >= 1)
    values[cure:] = disk(swing=swing, onset=np.inf)[cure:]
    outlook = outlook_of(values)
    ((begin, end),) = dangers(outlook)
    assert 8 * DAY < begin < max(full - 22 * HOUR, 8 * DAY + 6 * HOUR)
    assert cure < end <= cure + 20
    assert abs(outlook.seconds[0, cure - 5 * HOUR] / 60 - (full - cure + 5 * HOUR)) < 2 * HOUR


def test_a_clean_up_that_stops_is_a_danger():
    values, time = disk(onset=np.inf), np.arange(12 * DAY)
    values += 0.3 * np.maximum((time + 200) // DAY - 8, 0)
    ((begin, _),) = dangers(outlook_of(values))
    assert 9 * DAY - 200 < begin < np.argmax(values >= 1) - 20 * HOUR


@pytest.mark.parametrize("within", [2 * DAY, 14 * DAY])
@pytest.mark.parametrize("step", [60, 420, 3600])
def test_a_certificate_is_in_danger_from_within_until_it_is_renewed(step, within):
    time = np.arange(0, 20 * 86400, step)
    renewed = time >= 17 * 86400
    expiry = np.where(renewed, 107, 18) * 86400
    outlook = outlook_of(1.0 * (expiry - time), 0, within, "below", step=step)
    ((begin, end),) = dangers(outlook)
    assert abs(time[begin] - (18 * 86400 - 60 * within)) <= 0.02 * 60 * within + step
    assert 0 < time[end] - 17 * 86400 <= 1200 + 2 * step
    steady = (time > 86400) & ~renewed
    assert_allclose(outlook.seconds[0, steady], (expiry - time)[steady], rtol=0.02, atol=step + 300)


def test_a_limit_may_close_in_on_a_series_that_stands_still():
    now = MONDAY + 60.0 * np.arange(3 * DAY)
    outlook = outlook_of(np.full(len(now), MONDAY + 3.5 * 86400), now[None], side="below")
    ((begin, _),) = dangers(outlook)
    assert abs(begin - 2.5 * DAY) < 10


def test_a_warm_up_is_no_danger_and_a_leak_from_birth_is():
    age, time_constants = np.arange(10 * HOUR), np.geomspace(3, 200, 40)[:, None]
    warming = 0.7 * (1 - 0.8 * np.exp(-age / time_constants)) + noise((40, len(age)), 0.003)
    assert (methods.predict_linear(warming, HOUR, DAY)[:, HOUR] > 1).all()
    assert not outlook_of(warming).danger.any()
    leaking = warming + 0.3 * age / (6 * HOUR)
    outlook = outlook_of(leaking)
    for series, full in enumerate((leaking >= 1).argmax(axis=1)):
        begin, end = dangers(outlook, series)[-1]
        assert begin < full - HOUR
        assert end == len(age)


def test_a_noisy_warm_up_that_settles_near_the_limit_is_seldom_a_danger():
    age, time_constants = np.arange(DAY), np.geomspace(3, 400, 200)[:, None]
    warming = 0.85 * (1 - 0.8 * np.exp(-age / time_constants)) + noise((200, DAY), 0.01, seed=5)
    false = outlook_of(warming, within=6 * HOUR).danger.any(axis=1).mean()
    assert false < 0.1, false


def test_a_warm_up_after_a_restart_is_no_danger():
    values = 0.7 + noise(5 * DAY, 0.003)
    values[4 * DAY :] -= 0.5 * np.exp(-np.arange(DAY) / 45)
    assert not outlook_of(values).danger.any()


def test_a_leak_that_is_killed_at_the_limit_again_and_again_never_becomes_a_habit():
    time = np.arange(6 * DAY)
    outlook = outlook_of(0.3 + 0.69 * (time % 600) / 600 + noise(len(time)))
    assert outlook.danger[0, 540::600].all()


def test_a_disk_that_was_rescued_once_is_in_danger_as_early_the_second_time():
    values = 0.3 + noise(10 * DAY)
    for onset in (4 * DAY, 8 * DAY):
        values[onset : onset + 12 * HOUR] += np.linspace(0, 0.55, 12 * HOUR)
    (first, _), (second, _) = dangers(outlook_of(values))
    assert second - 8 * DAY < first - 4 * DAY + HOUR


def filling(cure, days=7):
    """From the fifth day it would be full in ten hours. It stands still from `cure` on."""
    time = np.minimum(np.arange(days * DAY), 4 * DAY + cure)
    return 0.3 + 0.7 * np.maximum(time - 4 * DAY, 0) / (10 * HOUR) + noise(len(time))


def test_danger_ends_when_a_series_levels_off_well_short_and_not_at_the_brink():
    ((_, end),) = dangers(outlook_of(filling(cure=5 * HOUR)))
    assert 5 * HOUR < end - 4 * DAY <= 11 * HOUR  # as long as it climbed, and an hour
    ((_, end),) = dangers(outlook_of(filling(cure=590)))
    assert end == 7 * DAY


def test_danger_ends_when_the_limit_is_raised():
    limit = np.where(np.arange(7 * DAY) < 4 * DAY + 8 * HOUR, 1.0, 10)[None]
    outlook = outlook_of(filling(cure=12 * HOUR), limit)
    ((_, end),) = dangers(outlook)
    assert 0 < end - (4 * DAY + 8 * HOUR) <= 20
    assert_array_equal(outlook.limit, limit)


@pytest.mark.parametrize("lost", ["series", "limit"])
def test_danger_outlasts_a_brief_gap_and_ends_with_the_series_or_its_limit(lost):
    values, limit, gone = filling(cure=DAY), np.ones(7 * DAY), 4 * DAY + 8 * HOUR
    missing = values if lost == "series" else limit
    missing[gone - HOUR : gone - HOUR + 8] = missing[gone:] = np.nan
    outlook = outlook_of(values, limit[None])
    ((begin, end),) = dangers(outlook)
    assert begin < gone - HOUR
    assert end == gone + 10
    assert np.isnan(outlook.seconds[0, end:]).all()


def test_danger_outlasts_a_gap_in_scraping():
    blind = np.zeros((1, 7 * DAY), bool)
    blind[0, 4 * DAY + 6 * HOUR : 4 * DAY + 7 * HOUR] = True
    block = block_of(filling(cure=DAY)[None]).blinded(blind)
    assert len(dangers(Forecaster("above").advance(block, 1, 86400))) == 1


def test_a_series_at_its_limit_is_in_danger_from_its_first_point_and_hovering_does_not_flap():
    values = 1 + noise(2 * DAY, 0.002) - 0.001
    values[0] = 1
    outlook = outlook_of(values)
    assert dangers(outlook) == [[0, 2 * DAY]]
    assert_array_equal(outlook.seconds[0] == 0, values >= 1)


def test_a_flat_series_is_not_heading_anywhere():
    outlook = outlook_of(np.full(DAY, 0.99))
    assert np.isposinf(outlook.seconds[0, 5:]).all()
    assert not outlook.danger.any()


def test_units_and_sides_do_not_matter():
    values = disk()
    assert dangers(outlook_of(2e12 * (1 - values), 0, side="below")) == dangers(outlook_of(values))


@settings(max_examples=10)
@given(st.lists(st.integers(1, 12 * DAY - 1), max_size=12, unique=True), st.sampled_from([60, 420]))
def test_any_split_with_a_restart_at_each_cut_gives_the_same_outlook(cuts, step):
    values = np.stack([disk(), disk(swing=0.01, fills_in=DAY), disk(onset=np.inf)])
    values[1, : 3 * DAY] = values[0, 5000:5100] = np.nan
    block, forecaster, parts = block_of(values, step=step), Forecaster("above"), []
    whole = Forecaster("above").advance(block, 1, 86400)
    edges = [block.start, *block.times[sorted(cuts)], block.end]
    for start, end in pairwise(edges):
        parts.append(forecaster.advance(block.between(start, end), 1, 86400))
        state, forecaster = forecaster.state(), Forecaster("above")
        forecaster.restore(state)
    for name, array in vars(whole).items():
        assert_array_equal(np.hstack([getattr(part, name) for part in parts]), array)


@pytest.mark.parametrize("running", [0, 2 * HOUR])
def test_a_summary_of_history_stands_in_for_having_seen_it(running):
    block, now = block_of(disk()[None]), 8 * DAY + 4 * HOUR
    time, forecaster = block.times[now], Forecaster("above")
    forecaster.advance(block.between(time - 60 * running, time), 1, 86400)
    forecaster.recall(summarise(block.between(block.start, time), "above"))
    seconds = forecaster.advance(block.between(time, block.end), 1, 86400).seconds
    # Levels are rounded from another origin, which may tip a tie between windows.
    assert np.isclose(seconds, outlook_of(disk()).seconds[:, now:], rtol=0.001, atol=60).mean() > 0.99


@pytest.mark.parametrize("name", list(families.SHAPES))
def test_it_warns_as_early_as_predict_linear_with_under_half_the_false_alerts(name):
    made = families.family(name, 36, seed=7)
    ours, theirs = (judge(made, method(made.values)) for method in (methods.oddmeter, methods.node_mixin))
    assert ours.false_alerts < theirs.false_alerts / 2
    assert ours.lasting >= theirs.lasting


def test_the_benchmark_predicts_as_prometheus_does(prometheus, unique):
    values = families.family("Daily sawtooth", 2, seed=0).values[:, : 2 * DAY]
    now = int(prometheus.value("vector(time())")) // 60 * 60
    times = now - 60 * np.arange(2 * DAY)[::-1]
    prometheus.seed([{"__name__": unique, "disk": str(disk)} for disk in range(2)], times, values)
    # The extra second takes in the range's left edge, on every version.
    found = prometheus.query_range(f"predict_linear({unique}[6h1s], 86400)", times[DAY], now, 60)
    ours = methods.predict_linear(values, 6 * HOUR + 1, DAY)[:, DAY:]
    assert_allclose([list(points.values()) for _, points in found], ours, rtol=1e-6)
