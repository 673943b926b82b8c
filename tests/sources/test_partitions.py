import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.sources.errors import BadQuery
from oddmeter.sources.partitions import partition_of
from oddmeter.sources.prometheus import PrometheusSource
from tests.sources.reading import by_label, open_client, past, read

COUNT = 4
AWKWARD = [
    "a.b",
    "axb",
    "a|b",
    "(",
    "c++",
    "[x]",
    "back\\slash",
    'say "hi"',
    "two\nlines",
    "größe",
    "$partition",
    ".*",
]


@pytest.fixture
def partitioned(unique):
    """The sources of all partitions of a watch. The metric and its label are both called `unique`."""

    def sources(server, query, indices=range(COUNT)):
        watch = build(
            Watch, name="w", query=query.replace("NAME", unique), partition={"by": unique, "count": COUNT}
        )
        client = open_client(server)
        return [PrometheusSource(client, watch, index) for index in indices]

    return sources


def seed(server, name, values, times):
    server.seed([{"__name__": name} | ({name: value} if value else {}) for value in values], times, 1.0)


def found(sources, times, label):
    return sorted(value for source in sources for value in by_label(read(source, times), label))


def test_the_hash_never_changes():
    assert [partition_of(value, 1000) for value in ("", "checkout", "größe")] == [138, 572, 244]


def test_each_series_is_in_exactly_one_partition(backend, unique, partitioned):
    times, values = past(3), [*AWKWARD, ""]
    seed(backend, unique, values, times)
    sources = partitioned(backend, "NAME{$partition}")
    assert found(sources, times, unique) == sorted(values)
    assert sum(source.samples_read > 0 for source in sources) > 1
    assert found(partitioned(backend, "NAME{$partition}", [None]), times, unique) == sorted(values)


def test_a_new_value_is_read_from_its_first_point(prometheus, unique, partitioned):
    times, sources = past(2), partitioned(prometheus, "NAME{$partition}")
    seed(prometheus, unique, ["old"], times)
    assert found(sources, times[:1], unique) == ["old"]
    seed(prometheus, unique, ["new"], times[1:])
    assert found(sources, times[1:], unique) == ["new", "old"]


def test_a_value_that_only_a_range_in_other_words_reaches(victoriametrics, unique, partitioned):
    times = past(2)
    seed(victoriametrics, unique, ["gone"], times - 5 * 86400)
    seed(victoriametrics, unique, ["here"], times)
    sources = partitioned(victoriametrics, "max_over_time(NAME{$partition}[5.5d])")
    assert found(sources, times, unique) == ["gone", "here"]


def test_a_value_that_only_an_offset_reaches(victoriametrics, unique, partitioned):
    times = past(2)
    seed(victoriametrics, unique, ["gone"], times - 5 * 86400)
    assert found(partitioned(victoriametrics, "NAME{$partition} offset 5d"), times, unique) == ["gone"]


def test_a_share_of_the_total_sees_all_the_data(prometheus, unique, partitioned):
    times = past(1)
    seed(prometheus, unique, "abcdefgh", times)
    frames = [
        read(source, times) for source in partitioned(prometheus, "NAME{$partition} / scalar(sum(NAME))")
    ]
    assert np.concatenate([frame.block.values.ravel() for frame in frames]).tolist() == [1 / 8] * 8


def test_a_query_that_drops_the_label_is_refused(prometheus, unique, partitioned):
    times = past(1)
    seed(prometheus, unique, "abcdefgh", times)
    with pytest.raises(BadQuery, match=f"keep the label {unique}"):
        found(partitioned(prometheus, "sum(NAME{$partition})"), times, unique)


def test_partitions_touch_no_more_samples_than_the_whole_and_share_a_lookup(
    prometheus, unique, partitioned, fault_server
):
    def samples_touched(indices):
        proxy = fault_server(prometheus.url)
        found(partitioned(proxy, "rate(NAME{$partition}[5m])", indices), times, unique)
        queries = [request.params for request in proxy.requests if "query" in request.params]
        assert len(proxy.requests) - len(queries) <= 1
        statistics = [prometheus.api("query_range", stats="all", **query)["stats"] for query in queries]
        return sum(each["samples"]["totalQueryableSamples"] for each in statistics)

    times = past(10)
    seed(prometheus, unique, map(str, range(100)), times)
    assert samples_touched(range(COUNT)) == samples_touched([None]) > 0
