"""Wrote `week`: what 0.1.0 left after a fit to a week of made-up data, and 20 hours of scoring.

It is run with the code and the test helpers of that release, from a checkout of it:

    PYTHONPATH=exporter:models:dashboards:. python PATH/TO/make_week.py
"""

import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from oddmeter import names
from oddmeter.config.load import load_config
from oddmeter.grafana.api import Annotation, Api
from oddmeter.grafana.feedback import Feedback
from oddmeter.service.runner import reader, runner
from oddmeter.service.trainer import jobs
from oddmeter.storage import files
from tests.pipeline.fleet import START, Fleet
from tests.service.simulation import Simulation

HERE = Path(__file__).parent
STEP, DAY = 600, 144  # seconds, and points
FITTED = 7 * DAY  # the last point of the stored history
LAST_POINT = FITTED + 120

# The pods of `traffic` that have a story. The first two are also those of `hosts`.
SETTLED, ANNOTATED, DOWN, NIGHTLY_JOB, HAD_INCIDENT, GONE, PLAIN = range(7)
JOB = LAST_POINT + 2
INCIDENT = Annotation(
    1, 1000 * (START + 400 * STEP), 1000 * (START + 430 * STEP), (names.TAG_INCIDENT, f"pod={HAD_INCIDENT}")
)
NEW_NORMALS = [
    Annotation(id, 1000 * (START + (LAST_POINT - 9) * STEP), 0, (names.TAG_NEW_NORMAL, watch, "pod=1"))
    for id, watch in ((2, "watch=traffic"), (3, "watch=hosts"))
]


class Joined(Fleet):
    """An entity's features are multiples of one load, each with noise of its own."""

    def read(self, start, end):
        frame = super().read(start, end)
        noise = np.random.default_rng(3).normal(0, 1, (3, self.values.shape[1]))
        points = (frame.block.times - START) // STEP % noise.shape[1]
        values = frame.block.values * np.array([0.5, 2, 1])[:, None] + noise[:, points]
        return replace(frame, block=replace(frame.block, values=values.round(1)))


def fleets():
    """By watch."""
    angle = 2 * np.pi * np.arange(9 * DAY) / DAY
    shapes = np.repeat([np.sin(angle), np.sin(3 * angle)], [7, 5], axis=0)
    traffic, queue, hosts = (
        (100 + 20 * shapes[:count] + np.random.default_rng(seed).normal(0, 1, (count, len(angle)))).round(1)
        for seed, count in enumerate((12, 2, 3))
    )
    for values in (traffic, hosts):
        values[SETTLED, FITTED + 10 :] += 80
        values[ANNOTATED, LAST_POINT - 18 :] += 80
    traffic[DOWN, LAST_POINT - 12 :] = 0
    traffic[NIGHTLY_JOB, JOB % DAY :: DAY] += 150
    traffic[HAD_INCIDENT, 400:430] += 500
    traffic[GONE, LAST_POINT - 30 :] = np.nan
    return {"traffic": Fleet(traffic, STEP), "forest": Fleet(queue, STEP), "hosts": Joined(hosts, STEP)}


def simulate(directory, config=None):
    """Its `fleets` may be edited. Grafana, whose `annotations` may be too, is polled by hand."""
    config, sources = config or load_config(HERE / "week.yml"), fleets()
    simulation = Simulation(config, sources["traffic"], directory)
    simulation.fleets, simulation.annotations = sources, [INCIDENT, *NEW_NORMALS]

    def tagged(_, tag, *between):
        return [note for note in simulation.annotations if tag in note.tags]

    for target, name, value in (
        (reader, "PrometheusSource", lambda _, watch, *rest: sources[watch.name]),
        (jobs, "PrometheusSource", lambda _, watch, *rest: sources[watch.name]),
        (runner, "SAVE_EVERY", 0),
        (Api, "annotations", tagged),
    ):
        simulation.enter_context(patch.object(target, name, value))
    for each in simulation.runners:
        each.update(each.task)  # to read from its own fleet
    shared = simulation.runners[0]._shared
    folder = shared.directory.grafana_folder()
    simulation.feedback = shared.feedback = Feedback(config.grafana, config.watches, folder, simulation.now)
    simulation.feedback.polled.set()  # or each fit would wait for that
    return simulation


if __name__ == "__main__":
    assert files.FORMAT == 1, "this is not the code of 0.1.0"
    shutil.rmtree(HERE / "week", ignore_errors=True)
    with simulate(HERE / "week") as simulation:
        simulation.feedback.poll()
        scores = simulation.tick(*range(FITTED, LAST_POINT + 1))
        assert np.flatnonzero(scores > 1).tolist() == [DOWN], scores
        traffic, *others = simulation.statuses()
        assert set(traffic.latest.clusters) >= {0, 1}
        assert all((status.latest.scores.score < 1).all() for status in others)
        assert simulation.fits == 3
    (HERE / "week/lock").unlink()
