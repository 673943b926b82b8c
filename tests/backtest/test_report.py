"""`backtest --report`, in a real browser that has no network. tests/web has the app's own tests."""

from pathlib import Path

import numpy as np
import pytest

from oddmeter.config.load import parse_config
from tests.backtest.making import DAY, QUICK, START, STEP, backtest, pages_sent, traffic, write_csv
from tests.support.browser import browser_page, plotted, settled, visit
from tests.support.command import write_config

HOSTILE = "</script><img src=x onerror=alert(1)><a href='//x'>{{7*7}}%{x}&amp;<!--"
SPIKE, DIP = 4 * DAY + 100, 5 * DAY + 30


@pytest.fixture(scope="module")
def page():
    with browser_page(offline=True, timezone_id="America/Los_Angeles") as page:
        page.on("dialog", lambda dialog: pytest.fail(f"a script in a label ran: {dialog.message}"))
        yield page


def report_on(directory, columns, *flags):
    """Its address, and what the terminal said."""
    data, report = write_csv(directory / "in.csv", columns), directory / "report.html"
    return report.as_uri(), backtest("--input", data, "--report", report, *flags)


def pasted(page, report, choices=""):
    text = visit(page, f"{report}#/tuning{choices}").inner_text("#yaml")
    return parse_config(text.encode(), Path("pasted.yml"))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    values = traffic(12)
    values[6:] += 60 * (np.arange(6 * DAY) % (DAY // 3) < 20)
    values[0, SPIKE : SPIKE + 6] += 60
    values[1, DIP : DIP + 5] -= 75
    watch = {
        "name": "shop",
        "query": f'x{{note="{HOSTILE}"}}',
        "history": "4d",
        "retrain": "1w",
        "detectors": ["seasonal", {"type": "donut", "training_steps": 50}],
        "incidents": [{"start": START + DIP * STEP, "end": START + (DIP + 4) * STEP}],
    }
    config = write_config(
        directory / "c.yml", {"prometheus": {"url": "http://127.0.0.1:9"}, "watches": [watch]}
    )
    names = [f'x{{id="{HOSTILE}"}}', *(f'x{{id="{at}"}}' for at in range(1, 12))]
    return report_on(directory, dict(zip(names, values, strict=True)), "--config", config)


def test_it_leads_with_the_terminals_pages_and_accuracy(page, full):
    report, output = full
    assert visit(page, f"{report}#/incidents").inner_text("h1") == "7 pages a week"
    assert output.startswith("7 pages a week")
    assert page.locator(".ranking li").count() == pages_sent(output) == 2
    assert page.locator("#hero dd").all_inner_texts() == ["1 of 1", "50%"]


def test_a_series_shows_each_detector_its_shape_and_the_known_incident(page, full):
    visit(page, f"{full[0]}#/series?q=id").click(".series:has-text('onerror')")
    assert page.locator(".labels bdi").all_inner_texts() == ["id", HOSTILE]
    assert plotted(settled(page)).keys() >= {"upper", "lower", "expected", "value", "anomalous"}
    assert plotted(page, 1).keys() - {"points"} == {"seasonal", "donut"}
    assert "known incident" in page.inner_text(".tools")
    assert page.locator("img, a:not([href^='#'])").count() == 0
    page.click("h2 a:has-text('Shape')")
    assert settled(page).inner_text("[role=status]") == "6 of 12 series match."


def test_the_yaml_loads_with_the_chosen_settings(page, full):
    config = pasted(page, full[0], "?watch=shop&pages_per_week=3&sensitivity=0.5&wait=20m&floor=25%25")
    (watch,) = config.watches
    assert (config.alerting.pages_per_week, watch.sensitivity) == (3, 0.5)
    assert (watch.alert.for_, watch.min_deviation.relative) == (1200, 0.25)
    assert (watch.query, watch.step, watch.history) == (f'x{{note="{HOSTILE}"}}', STEP, 4 * 86400)
    assert (watch.detectors[1].training_steps, watch.incidents[0].start) == (50, START + DIP * STEP)


def test_a_joined_episode_blames_its_features_by_name(page, tmp_path):
    feature = HOSTILE.replace("{", "(").replace("}", ")")
    odd, calm = traffic(2)
    odd[SPIKE : SPIKE + 6] += 60
    columns = {'calm{id="a"}': calm, f'{feature}{{id="a"}}': odd}
    report, _ = report_on(tmp_path, columns, "--history", "4d", "--join-on", "id")
    assert visit(page, report).inner_text(".blame bdi") == feature
    assert max(plotted(page)["value"].values()) == pytest.approx(odd.max(), abs=0.05)
    assert page.locator("img, a:not([href^='#'])").count() == 0
    assert set(pasted(page, report).watches[0].queries) == {feature, "calm"}


def test_the_score_of_a_series_among_peers_shows_why_it_alarmed(page, tmp_path):
    values = traffic(6)
    values[0, SPIKE : SPIKE + 6] += 60
    watch = {
        "name": "w",
        "query": "x",
        "history": "4d",
        "retrain": "1w",
        "peers": [],
        "detectors": ["seasonal"],
    }
    config = write_config(
        tmp_path / "c.yml", {"prometheus": {"url": "http://prometheus.test"}, "watches": [watch]}
    )
    report, _ = report_on(
        tmp_path, {f'x{{pod="{at}"}}': row for at, row in enumerate(values)}, "--config", config
    )
    visit(page, f"{report}#/series").click("a.series")
    scores = plotted(settled(page), 1)["peers"]
    assert SPIKE <= (max(scores, key=lambda time: scores[time] or 0) - START) / STEP < SPIKE + 6


def test_a_page_for_a_limit_shows_the_trend_and_the_limit(page, tmp_path):
    filling = traffic(1)[0] + np.maximum(np.arange(6 * DAY) - 5 * DAY, 0) * 2
    watch = {"name": "w", "query": "x", "history": "4d", "detectors": ["seasonal"], "limit": {"above": 800}}
    config = write_config(
        tmp_path / "c.yml", {"prometheus": {"url": "http://prometheus.test"}, "watches": [watch]}
    )
    visit(page, report_on(tmp_path, {"x": filling}, "--config", config)[0])
    assert "reaches 800 in" in page.inner_text(".summary h2")
    assert page.locator(".tools .legend").all_inner_texts() == ["value", "limit"]
    assert plotted(page).keys() - {"points"} == {"value"}


def test_a_quiet_report_says_so_and_keeps_its_notes(page, tmp_path):
    report, _ = report_on(tmp_path, {"a": traffic(1)[0]}, *QUICK)
    assert visit(page, report).inner_text("h1") == "0 pages a week"
    assert "only 6d of data" in page.inner_text(".notes")
    page.click(".detail a")
    assert settled(page).inner_text("[role=status]") == "1 series."
