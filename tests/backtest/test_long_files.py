"""Files with a row for each series and time, and wide ones that must not be taken for them."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from oddmeter.errors import OddmeterError
from oddmeter.sources.files.reader import read_file
from oddmeter.sources.files.table import Hints
from tests.backtest.making import QUICK, START, backtest, read_scores
from tests.support.locations import shared

POINTS = 200
TIMES = START + 60 * np.arange(POINTS)
VALUES = np.random.default_rng(0).normal([[100], [900]], 5, (2, POINTS)).round(2)
CHANCE = np.random.default_rng(1).random((2, POINTS))


@pytest.fixture
def read(tmp_path):
    def read(header, rows, join_on=None, **hints):
        (path := tmp_path / "in.csv").write_text(
            "\n".join([header, *(",".join(map(str, row)) for row in rows)])
        )
        return read_file(path, Hints(**hints), join_on=join_on)

    return read


def long_rows(names, lateness=0):
    times = TIMES + np.broadcast_to(lateness, VALUES.shape)
    return [(times[row, at], name, VALUES[row, at]) for row, name in enumerate(names) for at in range(POINTS)]


LATENESS = {
    "equal times": 0,
    "offset": [[0], [20]],
    "jitter": (CHANCE * 8 - 4).round(3),
    "half a step apart, with jitter": (CHANCE * 2 - np.array([[1], [31]])).round(3),
}


@pytest.mark.parametrize("lateness", LATENESS.values(), ids=LATENESS)
@pytest.mark.parametrize("names", [("a", "b"), ("10.0.0.1:80", "10.0.0.2:80"), ("a", "")])
@pytest.mark.parametrize("order", [list, sorted])
def test_text_names_the_series(read, lateness, names, order):
    contents = read("time,host,load", order(long_rows(names, lateness)))
    found = dict(
        zip(
            (each.get("host", "") for each in contents.frame.labels),
            contents.frame.block.values[:, 0],
            strict=True,
        )
    )
    assert (contents.frame.block.step, len(found)) == (60, 2)
    for name, values in zip(names, VALUES, strict=True):
        np.testing.assert_array_equal(np.trim_zeros(np.nan_to_num(found[name])), values)
    assert "sorted into series by 'host'" in contents.notes[0]


@pytest.mark.parametrize("lateness", [0, [[0], [20]]])
@pytest.mark.parametrize("names", [("200", "500"), ("0.5", "0.99"), ("2xx", "5xx"), ("200", "timeout")])
def test_so_do_codes(read, lateness, names):
    frame = read("time,code,rate", long_rows(names, lateness)).frame
    assert frame.labels == [{"__name__": "rate", "code": name} for name in names]
    np.testing.assert_array_equal(frame.block.values[:, 0], VALUES)


def test_series_at_random_times_or_at_different_rates(read):
    at_random = long_rows("ab", (CHANCE * 600).round(3))
    unequal = [row for at, row in enumerate(long_rows("ab", [[0], [20]])) if at < POINTS or at % 10 == 0]
    for rows in (at_random, unequal):
        first, second = read("time,host,load", rows).frame.block.values[:, 0]
        assert np.nanmax(first) < 200 < np.nanmin(second)


def test_several_columns_of_names_and_of_values(read):
    rows = [
        (
            time,
            "eu",
            host,
            f"10.0.0.{ord(host)}",
            core,
            value + core,
            (value + core) * 2,
            "odd" if value > 905 else "",
        )
        for time, host, value in long_rows("ab")
        for core in (0, 1)
    ]
    contents = read("time,zone,host,ip,core,user,system,remark", rows)
    assert len(contents.frame.labels) == 8
    last = {"__name__": "system", "zone": "eu", "host": "b", "ip": "10.0.0.98", "core": "1"}
    assert contents.frame.labels[-1] == last
    np.testing.assert_array_equal(contents.frame.block.values[-1, 0], (VALUES[1] + 1) * 2)
    assert "'remark' was left out" in contents.notes[1]


def test_a_column_of_metrics_gives_the_features_of_a_join(read):
    rows = [
        (time, host, metric, value) for host in "ab" for time, metric, value in long_rows(["cpu", "memory"])
    ]
    contents = read("time,host,Metric,value", rows, join_on=["host"])
    assert (contents.features, contents.frame.labels) == (["cpu", "memory"], [{"host": "a"}, {"host": "b"}])
    np.testing.assert_array_equal(contents.frame.block.values, [VALUES, VALUES])


def test_a_column_of_headings(read):
    frame = read("Time,Series,Value", long_rows(['"up{job=""a""}"', "load"])).frame
    assert frame.labels == [{"__name__": "up", "job": "a"}, {"__name__": "load"}]


def test_a_label_column_marks_the_incidents_of_its_own_series(read):
    rows = [(*row, int(row[:2] == (TIMES[7], "b"))) for row in long_rows("ab")]
    assert np.argwhere(read("time,name,value,label", rows).frame.block.incidents).tolist() == [[1, 7]]


def test_influxdb(read):
    annotations = "#group,false,false,true,true,false,false,true,true\n#default,_result,,,,,,,\n"
    day = "2026-03-02T00:00:00Z"
    rows = [
        ("", "", core, day, day, datetime.fromtimestamp(time, UTC).isoformat(), value, "idle", core)
        for time, core, value in long_rows("01")
    ]
    frame = read(annotations + ",result,table,_start,_stop,_time,_value,_field,core", rows).frame
    assert frame.labels == [{"__name__": "idle", "core": "0"}, {"__name__": "idle", "core": "1"}]
    np.testing.assert_array_equal(frame.block.values[:, 0], VALUES)


@pytest.mark.parametrize("order", [list, sorted])
def test_each_series_crosses_the_hour_that_autumn_repeats(read, order):
    shift = datetime(2026, 10, 24, 23, 30, tzinfo=UTC).timestamp() - START
    rows = [
        (f"{datetime.fromtimestamp(time, ZoneInfo('Europe/Berlin')):%F %T}", *rest)
        for time, *rest in order(long_rows("ab", shift))
    ]
    block = read("time,host,load", rows, timezone="Europe/Berlin").frame.block
    np.testing.assert_array_equal(block.values[:, 0], VALUES)


def test_a_series_with_two_values_at_one_time_is_named(read):
    with pytest.raises(OddmeterError, match=r'lines 202 and 402 give load\{host="b"\} two values'):
        read("time,host,load", [*long_rows("ab"), (START, "b", 1)])


REMARKS = {
    "a few": np.where(CHANCE[1] < 0.05, "deploy", ""),
    "a state": np.where(np.arange(POINTS) % 50 < 5, "alarm", "ok"),
    "before and after": np.where(np.arange(POINTS) < 120, "before", "after"),
    "at random": np.array(["x", "y", "z"])[(CHANCE[1] * 3).astype(int)],
    "each its own": [f"id{at}" for at in range(POINTS)],
}
BEATS = {"steady": TIMES, "with holes": START + 60 * np.cumsum(1 + (CHANCE[0] < 0.3))}


@pytest.mark.parametrize("times", BEATS.values(), ids=BEATS)
@pytest.mark.parametrize("remarks", REMARKS.values(), ids=REMARKS)
def test_neither_remarks_nor_small_numbers_split_a_series(read, remarks, times):
    contents = read("time,up,load,remark", zip(times, np.arange(POINTS) % 2, VALUES[0], remarks, strict=True))
    assert contents.frame.labels == [{"__name__": "up"}, {"__name__": "load"}]
    assert contents.notes == ["The column 'remark' was left out, as it holds text."]


def test_a_bare_list_of_series_in_json(tmp_path):
    series = [{"metric": {"id": "a"}, "values": [[START, "1"], [START + 60, "2"]]}]
    (path := tmp_path / "result.json").write_text(json.dumps(series))
    frame = read_file(path, Hints()).frame
    assert (frame.labels, frame.block.values.tolist()) == ([{"id": "a"}], [[[1, 2]]])


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("heading_like_a_date.csv", 2),
        ("influx_one_series.csv", 1),
        ("long_label_column.csv", 2),
        ("long_rows.csv", 2),
        ("long_rows_offset.csv", 2),
        ("no_header.csv", 1),
        ("result_list.json", 1),
    ],
)
def test_the_samples_show_their_incident(name, count, tmp_path):
    path = shared(f"samples/{name}")
    block = read_file(path, Hints()).frame.block
    minutes = (block.start - START) // 60 + np.flatnonzero(block.values[0, 0] > 200)
    assert (len(block.keys), block.step, minutes.tolist()) == (count, 60, list(range(550, 560)))
    backtest("--input", path, "--scores", tmp_path / "out.csv", *QUICK)
    times, scores = read_scores(tmp_path / "out.csv")
    assert (times[next(iter(scores.values())) > 1][0] - START) // 60 == 550
