"""A lasting fault in real series, from a real Prometheus through `oddmeter run` and back."""

import time

import numpy as np

from tests.service import live
from tests.support.locations import shared

DAY = 1440
FITTED = 10 * DAY  # steps, like the next three
ONSET = FITTED + 30
END = ONSET + 180
LAST = END + 90
DEADLINE = 15  # steps to catch the fault, and to let go of it
SERIES = 12


def plain_traffic(corpus):
    """The first series that are whole and unlabelled in these hours, and which keep so close to the week
    before that losing half is plain to the eye."""
    values, hours = corpus["values"][:, 0, :LAST], slice(FITTED - 60, LAST)
    is_clean = ~corpus["labels"][:, hours].any(axis=1) & (values[:, hours] > 0).all(axis=1)
    values = values[is_clean]
    usual = np.nanmedian([np.roll(values, days * DAY, axis=1)[:, hours] for days in range(1, 8)], axis=0)
    return values[(np.abs(values[:, hours] - usual) < usual / 4).all(axis=1)][:SERIES]


def test_a_loss_of_half_the_traffic_is_caught_held_and_let_go(prometheus, start_exporter, unique):
    """Real series have unlabelled blips, so each has a twin without the fault to show which those are."""
    values = np.tile(plain_traffic(np.load(shared("corpus/wsd.npz"))), (2, 1))
    assert len(values) == 2 * SERIES
    values[:SERIES, ONSET:END] /= 2
    times = (int(time.time()) // 60 - 5 + np.arange(-LAST, 0)) * 60
    prometheus.seed([{"__name__": unique, "pod": str(pod)} for pod in range(len(values))], times, values)
    selector = f'oddmeter_score{{watch="{unique}"}}'

    def config(point):
        return {
            "prometheus": {"url": prometheus.url, "delay": live.delay_until(times[point])},
            "remote_write": {"url": prometheus.write_url},
            "watches": [{"name": unique, "query": unique}],
        }

    exporter = start_exporter(config(FITTED))
    live.await_state(exporter, "scoring")
    for point in (FITTED + 100, FITTED + 200, LAST - 1):  # each is within the two hours that it catches up on
        exporter.configure(config(point))
        exporter.until(lambda at=times[point]: len(prometheus.samples(selector, "30s", at)) == len(values))

    stored = {labels["pod"]: points for labels, points in prometheus.samples(selector, "6h", times[-1])}
    alarms = np.zeros(values.shape, bool)
    for pod, points in stored.items():
        alarms[int(pod), FITTED + 1 :] = [points[at] > 1 for at in times[FITTED + 1 :]]
    alarms, twins = np.split(alarms, 2)
    assert twins.sum() <= SERIES, "more than a blip for each healthy series"
    faults = {
        "missed": ~alarms[:, ONSET : ONSET + DEADLINE].any(axis=1),
        "dropped": ~alarms[:, ONSET + DEADLINE : END].all(axis=1),
        "lingering": (alarms & ~twins)[:, END + DEADLINE :].any(axis=1),
    }
    assert {name: np.flatnonzero(pods).tolist() for name, pods in faults.items() if pods.any()} == {}
