"""Scores and statuses made by hand, and reading back what is published for them."""

import time

import cramjam
import numpy as np
from google.protobuf import descriptor_pb2, message_factory, text_format

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.frame import key_of
from oddmeter.pipeline.scored import Scored
from oddmeter.status import WatchStatus
from oddmeter_models.base.scores import Scores
from tests.support.waiting import until

HOSTILE = [
    'quote " backslash \\ newline \n tab \t',
    '} 1\noddmeter_score{forged="yes"} 9\n#',
    "<img src=x onerror=document.title='broken'></code></table><script>document.title='broken'</script>",
    "{{ 7*7 }} größe 日本語 🙂 \u202egnp.exe",
    "long" * 500,
]


def watch_named(name="traffic", **settings):
    return build(Watch, **{"name": name, "query": None if "queries" in settings else "up", **settings})


def scored_of(labels, score, start=0, step=60, features=1, absent=False, clusters=-1):
    """`score` is [entity, time]. Each value is 100 times its score, and 50 is expected, within 0 to 100."""
    score = np.array(score, float).reshape(len(labels), -1)
    value = np.repeat(100 * score[:, None], features, axis=1)
    shares = np.arange(1, features + 1)[:, None] / sum(range(features + 1))
    scores = Scores(
        score=score,
        value=value,
        expected=np.full(value.shape, 50.0),
        lower=np.full(value.shape, 0.0 if features == 1 else np.nan),
        upper=np.full(value.shape, 100.0 if features == 1 else np.nan),
        by_detector={"seasonal": score, "donut": score / 2} if features == 1 else {"gaussian": score},
        contribution=np.broadcast_to(shares, value.shape),
        young=np.zeros(len(labels), bool),
    )
    keys = np.array([key_of(each) for each in labels], np.uint64)
    absent, clusters = np.broadcast_to(absent, score.shape), np.broadcast_to(clusters, len(labels))
    return Scored(keys, labels, start, step, scores, absent, clusters)


def scoring(watch, latest, **fields):
    now = time.time()
    series = {"scored": len(latest.keys), "young": 0, "warming": 0, "absent": 0, "blind": 0, "refused": 0}
    usual = {"state": "scoring", "last_success": now, "trained_at": now - 7500, "series": series}
    return WatchStatus(watch, now - 9000, latest=latest, last_seen=latest, **usual | fields)


def pods(count):
    return [{"pod": f"pod-{number}"} for number in range(count)]


def flushed(writer):
    """Once the queue is empty: (samples sent, {reason: samples dropped})."""
    until(lambda: not writer.pending, every=0.02)
    status = writer.status()
    return status.sent, {reason: count for reason, count in status.dropped.items() if count}


_REMOTE_WRITE_PROTO = """
    name: "remote.proto"
    message_type { name: "WriteRequest"
        field { name: "timeseries" number: 1 label: LABEL_REPEATED type_name: "TimeSeries" } }
    message_type { name: "TimeSeries"
        field { name: "labels" number: 1 label: LABEL_REPEATED type_name: "Label" }
        field { name: "samples" number: 2 label: LABEL_REPEATED type_name: "Sample" } }
    message_type { name: "Label"
        field { name: "name" number: 1 type: TYPE_STRING }
        field { name: "value" number: 2 type: TYPE_STRING } }
    message_type { name: "Sample"
        field { name: "value" number: 1 type: TYPE_DOUBLE }
        field { name: "time" number: 2 type: TYPE_INT64 } }
"""
WriteRequest = message_factory.GetMessages(
    [text_format.Parse(_REMOTE_WRITE_PROTO, descriptor_pb2.FileDescriptorProto())]
)["WriteRequest"]


def decode(body):
    """[([(name, value)], [(milliseconds, value)])] of a request, by the protobuf runtime."""
    request = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body)))
    return [
        (
            [(label.name, label.value) for label in each.labels],
            [(one.time, one.value) for one in each.samples],
        )
        for each in request.timeseries
    ]
