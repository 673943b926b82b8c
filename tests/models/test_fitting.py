"""How a fit is split into batches, and what it takes over from the last one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oddmeter_models import fitting
from oddmeter_models.detectors.gaussian.detector import Gaussian
from oddmeter_models.options import DonutOptions, GaussianOptions, Recipe, RrcfOptions, SeasonalOptions
from tests.models.replaying import DAY, MONDAY, block_of, traffic


def test_a_model_and_the_next_are_the_same_whatever_the_number_of_workers(monkeypatch):
    values = traffic(2, 9)
    values[[0, 1, 4], 100:] = np.nan  # all of the first batch and half of another are too young
    detectors = SeasonalOptions(), DonutOptions(training_steps=20), GaussianOptions(), RrcfOptions(trees=2)
    recipe, history = Recipe(detectors), block_of(values)
    monkeypatch.setattr(fitting, "BATCH_POINTS", 2 * 1440)

    def two_days(map):
        first = fitting.fit(recipe, history.between(MONDAY, MONDAY + DAY), map=map)
        return first, fitting.fit(recipe, history.between(MONDAY + DAY, history.end), first, map)

    with ThreadPoolExecutor(3) as pool:
        together = two_days(pool.map)
    assert together[0]["keys"].tolist() == np.delete(history.keys, [0, 1, 4]).tolist()
    np.testing.assert_equal(together, two_days(map))


def test_a_detector_is_given_what_it_last_learnt_of_the_same_entities(monkeypatch):
    recipe, history = Recipe((GaussianOptions(),)), block_of(traffic(1, 3))
    last = fitting.fit(recipe, history.take(np.array([2, 0])))
    given, fit = {}, Gaussian.fit
    monkeypatch.setattr(Gaussian, "fit", lambda *arguments: given.update(arguments[-1]) or fit(*arguments))
    fitting.fit(recipe, history, {name: array for name, array in last.items() if fitting.is_carried(name)})
    for name, blank in Gaussian(recipe, *recipe.detectors).blank().items():
        learnt = last[f"own/gaussian/{name}"]
        np.testing.assert_equal(given[name], np.stack([learnt[1], blank, learnt[0]]))
