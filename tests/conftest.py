import contextlib
import itertools
import os
import uuid

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tests.support.backends import Prometheus, SecuredPrometheus, VictoriaMetrics
from tests.support.command import Exporter
from tests.support.faults import FaultServer

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests already run on every core
threadpool_limits(1)  # numpy is loaded by now; more threads would spin, and round unlike the command


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory):
    """Shared by all tests, so name metrics and watches with `unique`."""
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        yield server


@pytest.fixture(scope="session")
def victoriametrics(tmp_path_factory):
    with VictoriaMetrics(tmp_path_factory.mktemp("victoriametrics")) as server:
        yield server


@pytest.fixture(scope="session")
def secured_prometheus(tmp_path_factory):
    with SecuredPrometheus(tmp_path_factory.mktemp("secured")) as server:
        yield server


@pytest.fixture(params=["prometheus", "victoriametrics"])
def backend(request):
    """Runs a test against both servers."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def unique():
    """A name for a metric or a watch that no other test uses."""
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.fixture
def start():
    """Starts a process or a server, and ends it after the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start_prometheus(start, tmp_path):
    """Starts a Prometheus of the test's own. It takes the options of `Prometheus`."""
    numbers = itertools.count()
    return lambda **options: start(Prometheus(tmp_path / f"prometheus{next(numbers)}", **options))


@pytest.fixture
def start_exporter(start, tmp_path):
    """Starts `oddmeter run` with a config, in a directory of its own."""
    numbers = itertools.count()
    return lambda config, **options: start(Exporter(tmp_path / f"exporter{next(numbers)}", config, **options))


@pytest.fixture
def fault_server(start):
    """Starts a FaultServer, in front of an upstream URL if one is given."""
    return lambda upstream=None: start(FaultServer(upstream))
