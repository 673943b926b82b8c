import os

import joblib
import pytest

from oddmeter.service import resources


@pytest.mark.parametrize(
    ("limit", "environment", "training"),
    [
        (1, {}, 1),
        (3, {}, 3),
        (64, {}, 8),
        (2, {"OMP_NUM_THREADS": "12"}, 12),
        (2, {"OMP_NUM_THREADS": "4,2"}, 2),
    ],
)
def test_training_gets_the_cores_and_libraries_one_each(monkeypatch, limit, environment, training):
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(joblib, "cpu_count", lambda: limit)
    monkeypatch.setattr(resources, "threadpool_limits", lambda _: None)
    assert resources.share_out_cores() == training
    assert os.environ["MKL_NUM_THREADS"] == "1"
