"""`oddmeter backtest` on files: its scores, its summary, and the effect of each flag."""

import json
import re
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from oddmeter.backtest.from_file import dataset_from_file
from oddmeter.backtest.pools import thread_pools
from oddmeter.backtest.replay import replay
from tests.backtest.making import (
    DAY,
    QUICK,
    START,
    STEP,
    backtest,
    pages_sent,
    read_scores,
    traffic,
    write_csv,
)
from tests.support.command import oddmeter, write_config
from tests.support.locations import shared

SPIKE, DIP = 4 * DAY + 100, 5 * DAY + 30


@pytest.fixture
def data(tmp_path):
    """Six days. In the last two, `a` has a spike of two points and `b` a deep dip of five."""
    a, b, c = traffic(3)
    a[SPIKE : SPIKE + 2] += 40
    b[DIP : DIP + 5] -= 75
    return write_csv(tmp_path / "in.csv", {'x{id="a"}': a, 'x{id="b"}': b, "c": c})


@pytest.fixture
def run(data):
    return lambda *flags, **options: backtest("--input", data, "--history", "4d", *QUICK, *flags, **options)


@pytest.fixture
def scores(run, tmp_path):
    def scores(*flags):
        run("--scores", tmp_path / "out.csv", *flags)
        return read_scores(tmp_path / "out.csv")[1]

    return scores


def test_the_installed_command_scores_all_that_follows_the_history(data, tmp_path):
    result = oddmeter(
        "backtest", "--input", data, "--history", "4d", "--scores", tmp_path / "out.csv", *QUICK
    )
    times, columns = read_scores(tmp_path / "out.csv")
    np.testing.assert_array_equal(times, START + STEP * np.arange(4 * DAY, 6 * DAY))
    anomalous = {name: (4 * DAY + np.flatnonzero(score > 1)).tolist() for name, score in columns.items()}
    assert anomalous == {'x{id="a"}': [SPIKE, SPIKE + 1], 'x{id="b"}': list(range(DIP, DIP + 5)), "c": []}
    assert result.stdout.startswith("7 pages a week")
    assert re.search(
        r"Fri 6 Mar 08:25 +35m +x of a is 1\d\d.*\nSat 7 Mar 02:35 +50m +x of b is 3\d.*, expected 11\d",
        result.stdout,
    )


def test_a_series_that_is_too_brief_to_score_is_mentioned_and_one_that_left_earlier_is_not(tmp_path):
    whole, departed, brief = traffic(3)
    departed[3 * DAY :], brief[:-5] = np.nan, np.nan
    data = write_csv(tmp_path / "in.csv", {"whole": whole, "departed": departed, "brief": brief})
    assert "1 series got no score" in backtest("--input", data, "--history", "4d", *QUICK)


def test_the_on_call_judge_takes_our_scores(tmp_path):
    judge = [sys.executable, shared("oncall.py")]
    subprocess.run([*judge, "export", "1", tmp_path / "in.csv"], check=True)
    backtest("--input", tmp_path / "in.csv", "--history", "14d", "--scores", tmp_path / "out.csv", *QUICK)
    verdict = subprocess.run([*judge, "judge", "1", tmp_path / "out.csv"], capture_output=True, text=True)
    # Without a single alarm, 13 cases would be right.
    assert int(re.search(r"(\d+) of 29 cases right", verdict.stdout)[1]) > 20


@pytest.mark.parametrize(
    ("flags", "pages", "listed"),
    [
        (["--direction", "up"], 1, "a"),
        (["--direction", "down"], 1, "b"),
        (["--min-deviation", "55"], 1, "b"),
        (["--min-deviation", "50%"], 1, "b"),
        (["--for", "15m"], 1, "b"),
        (["--step", "15m"], 1, "b"),
        (["--sensitivity", "0.001"], 0, ""),
    ],
)
def test_flags_change_what_pages(run, flags, pages, listed):
    output = run(*flags)
    assert (pages_sent(output), "".join(re.findall(r"x of (.)", output))) == (pages, listed)


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    assert "Scoring" not in run()
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert re.search(r"Scoring.*━.*\d+%", run())


@pytest.mark.parametrize("most_series", [10, 4], ids=["fitted ahead", "over max_series"])
def test_threads_change_no_score(tmp_path, monkeypatch, most_series):
    """Three series arrive late, which brings a fit forward, and each series is a batch of its own."""
    monkeypatch.setattr("oddmeter_models.fitting.BATCH_POINTS", 1)
    values = traffic(6)
    values[3:, : 4 * DAY + 20] = np.nan
    data = write_csv(tmp_path / "in.csv", {f"s{at}": row for at, row in enumerate(values)})
    keys = {"name": "w", "history": "3d", "detectors": ["seasonal"], "max_series": most_series}
    dataset = dataset_from_file(data, keys)
    with thread_pools() as threads:
        alone, together = (
            replay(dataset.watch, dataset.frame, dataset.start, pools=pools).scores
            for pools in (None, threads)
        )
    assert np.count_nonzero(~alone.young) == min(most_series, 6)
    np.testing.assert_array_equal(alone.score, together.score)


def test_timezone_moves_the_times_shown(run):
    assert "Sat 7 Mar 11:35" in run("--timezone", "Asia/Tokyo")


def test_a_new_model_is_used_from_each_retrain_on(scores):
    daily, never = scores()["c"], scores("--retrain", "1w")["c"]
    np.testing.assert_array_equal(daily[:DAY], never[:DAY])
    assert not np.allclose(daily[DAY:], never[DAY:])


def test_a_gap_has_no_score_unless_it_means_zero(data, scores):
    values = traffic(1)[0]
    values[SPIKE : SPIKE + 3] = np.nan
    write_csv(data, {"a": values, "never": values * np.nan})
    assert np.flatnonzero(np.isnan(scores()["a"])).tolist() == [100, 101, 102]
    filled = scores("--missing", "zero")
    assert filled["a"][100] > 1
    assert np.isnan(filled["never"]).all()


def test_pages_per_week_sets_a_bar_from_the_history(data, run):
    values = traffic(40)
    for row, start in enumerate(range(40, 6 * DAY - 30, 42)):
        values[row, start : start + 2] *= 2 + row * 7 % 40 / 4
    write_csv(data, {f"s{at}": row for at, row in enumerate(values)})
    free, barred = run("--pages-per-week", "100"), run("--pages-per-week", "5")
    assert pages_sent(barred) < pages_sent(free) / 2
    assert "the bar is at a gravity of" in barred
    assert "lesser incidents would have fired as info" in barred
    assert "bar" not in free


def test_json_has_each_page_as_it_stood(run, tmp_path):
    run("--json", tmp_path / "pages.json")
    _, page = json.loads((tmp_path / "pages.json").read_text())["pages"]
    assert (page["time"], page["resolved"]) == (START + STEP * (DIP + 1), START + STEP * (DIP + 11))
    assert page["series"] == page["suspects"] == [{"__name__": "x", "id": "b", "watch": "my_watch"}]


def test_a_watch_may_alert_on_each_series_and_each_point(data, tmp_path):
    values = traffic(5)
    values[:, SPIKE] += 40
    write_csv(data, {f"s{at}": row for at, row in enumerate(values)})
    for per, pages in (("incident", 0), ("series", 5)):
        watch = {"name": "w", "query": "x", "history": "4d", "alert": {"per": per}}
        config = write_config(
            tmp_path / "c.yml", {"prometheus": {"url": "http://127.0.0.1:9"}, "watches": [watch]}
        )
        assert pages_sent(backtest("--input", data, "--config", config, *QUICK)) == pages


def test_an_incident_across_the_fleet_is_one_page(data, run):
    values = traffic(12)
    values[:, DIP : DIP + 5] -= 75
    write_csv(data, {f"s{at}": row for at, row in enumerate(values)})
    output = run()
    assert pages_sent(output) == 1
    assert "and 11 more series moved" in " ".join(output.split())


def test_known_incidents_give_precision_and_recall(run, tmp_path):
    def incident(column, match):
        return {"start": START + column * STEP, "end": START + (column + 4) * STEP, "match": match}

    known = [
        incident(DIP, "{}"),
        incident(SPIKE, '{id="b"}'),
        incident(5 * DAY + 200, "{}"),
        incident(9, "{}"),
    ]
    output = run("--incidents", write_config(tmp_path / "known.yml", {"incidents": known}))
    assert "paged for 1 of 3 known incidents (recall 33%), and 1 of 2 pages came during one" in output


def test_labelled_incidents_are_not_learnt_as_normal(data, run):
    values, label = traffic(1)[0], np.zeros(6 * DAY)
    for day in range(5):
        label[day * DAY + 50 : day * DAY + 56] = 1
    write_csv(data, {"a": values + 60 * label})
    assert pages_sent(run()) == 0
    write_csv(data, {"a": values + 60 * label, "label": label})
    assert "paged for 1 of 1 known incident " in run()


def test_a_join_names_the_feature_to_blame(data, tmp_path):
    cpu, memory = traffic(2)
    memory[SPIKE : SPIKE + 3] += 50
    write_csv(data, {'cpu{id="a"}': cpu, 'memory{id="a"}': memory})
    output = backtest("--input", data, "--history", "4d", "--join-on", "id", "--scores", tmp_path / "out.csv")
    assert "(memory) of a is" in output
    assert list(read_scores(tmp_path / "out.csv")[1]) == ['{id="a"}']


def test_without_history_a_short_file_is_split(data):
    output = backtest("--input", data, *QUICK)
    assert "only 6d of data, so the first model learnt from 4d and not 14d" in output
    assert pages_sent(output) == 2


def test_a_config_lends_its_watch_to_a_file(data, tmp_path):
    watches = [{"name": "rises", "query": "x", "direction": "up"}, {"name": "all", "query": "x"}]
    config = {"prometheus": {"url": "http://127.0.0.1:9"}, "watches": watches}
    config["defaults"] = {"history": "4d", "detectors": ["seasonal"]}
    flags = ["--input", data, "--config", write_config(tmp_path / "config.yml", config)]
    assert pages_sent(backtest(*flags, "--watch", "rises")) == 1
    assert pages_sent(backtest(*flags, "--watch", "rises", "--direction", "both")) == 2
    assert "--watch with one of rises, all" in backtest(*flags, status=2)
    assert "choose from rises, all" in backtest(*flags, "--watch", "falls", status=1)


def test_a_config_s_limit_holds_for_a_file(data, tmp_path):
    write_csv(data, {"disk": 10 + np.maximum(np.arange(6 * DAY) - 5 * DAY, 0) / 4})

    def output(limit):
        watch = {"name": "w", "query": "disk", "history": "4d", "limit": {"above": limit}}
        config = {"prometheus": {"url": "http://127.0.0.1:9"}, "watches": [watch]}
        return " ".join(
            backtest("--input", data, "--config", write_config(tmp_path / "c.yml", config), *QUICK).split()
        )

    assert "and reaches 100 in" in output(100)
    assert "a file cannot answer" in output("size")


def test_hints_reach_the_reader(data):
    rows = (f"01/02/2026 {at // 12:02}:{at % 12 * 5:02};1.{100 + at % 7}" for at in range(DAY))
    data.write_text("\n".join(["time;a", *rows]))
    assert "--decimal" in backtest("--input", data, "--date-order", "dmy", status=1)
    assert "--date-order" in backtest("--input", data, "--decimal", "point", status=1)
    assert pages_sent(backtest("--input", data, "--decimal", "point", "--date-order", "dmy", *QUICK)) == 0


def test_hostile_headings_stay_text(data, run, tmp_path):
    values = traffic(2)
    values[1, SPIKE : SPIKE + 3] += 40
    write_csv(data, {"=1+1": values[0], "[red]\x1b[2J:x:": values[1], "Time{}": values[0]})
    output = run("--scores", tmp_path / "out.csv")
    assert "[red]\\x1b[2J:x:" in output
    assert next(iter(read_scores(tmp_path / "out.csv")[1])) == '{__name__="=1+1"}'


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--history", "6d"], 1, "holds 6d, so a history of 6d leaves nothing to score"),
        (["--history", "4"], 1, "write 4s, 4m, 4h or 4d"),
        (["--detector", "dounut"], 1, "did you mean `donut`"),
        (["--timezone", "Berlin"], 1, "did you mean Europe/Berlin"),
        (["--input", "absent.csv"], 1, "absent.csv: cannot read it"),
        (["--report", "/no/such/directory/out.html"], 2, "cannot write"),
        (["--query", "up"], 2, "--query cannot be used with --input"),
        (["--watch", "a"], 2, "--watch needs --config"),
    ],
)
def test_mistakes_are_named(run, flags, status, message):
    assert message in run(*flags, status=status)


def test_the_input_is_never_overwritten(data, run):
    before = data.read_bytes()
    assert "named twice" in run("--scores", data, status=2)
    assert data.read_bytes() == before


def test_too_little_data_does_not_pass_for_a_quiet_week(data):
    write_csv(data, {"a": traffic(1)[0, :20]})
    assert "no point could be scored" in backtest("--input", data, *QUICK, status=1)


def test_a_pattern_that_moves_with_summer_time_is_followed_and_its_zone_suggested(tmp_path):
    berlin = ZoneInfo("Europe/Berlin")
    times = int(datetime(2026, 3, 12, tzinfo=berlin).timestamp()) + 300 * np.arange(22 * 288)
    is_open = [9 <= datetime.fromtimestamp(time, berlin).hour < 17 for time in times]
    values = np.where(is_open, 500, 100) * np.random.default_rng(0).normal(1, 0.02, len(times))
    np.savetxt(path := tmp_path / "in.csv", np.c_[times, values], "%d", ",", header="time,x", comments="")
    untold, told = (backtest("--input", path, *QUICK, *flags) for flags in ([], ["--timezone", berlin.key]))
    assert "set timezone: Europe/Berlin" in " ".join(untold.split())
    assert "set timezone" not in " ".join(told.split())
    assert pages_sent(untold) == pages_sent(told) == 0
