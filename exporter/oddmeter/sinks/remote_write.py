"""Pushes scores by remote write, from a thread of its own, so that a slow receiver never delays scoring."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from oddmeter.config.schema import RemoteWrite, Watch
from oddmeter.http import Session
from oddmeter.pipeline.scored import Scored
from oddmeter.sinks.batch import Batch, alert_batch
from oddmeter.sinks.delivery import RETRY_WAITS, Delivery, StoppedError
from oddmeter.sinks.samples import samples_at
from oddmeter.sinks.series_stream import SeriesStream
from oddmeter.sinks.write_queue import Ack, WriteQueue
from oddmeter.sources.lookback import LOOKBACK
from oddmeter.status import AlertSample, WriteStatus

log = logging.getLogger(__name__)

_LINGER = 0.1  # seconds from news to sending: watches share requests, against later scores
_ACK_THREADS = 8  # acks at once, as each waits for the disk and a request may end hundreds of watches
_FLUSH_TIME = 10.0  # seconds of a shutdown, well inside Kubernetes' default grace of 30
_FEW_SERIES = 1000  # of a watch, whose details cost too little to be worth thinning
_SLACK = 30  # seconds by which a sample may be late: ticks are staggered, and take time


class RemoteWriter:
    """One for the process. It does nothing while its config is None."""

    def __init__(self, config: RemoteWrite | None, retry_waits: Sequence[float] = RETRY_WAITS) -> None:
        self._config: RemoteWrite | None = None
        self._streams: dict[tuple[str, int | None], SeriesStream] = {}
        self._streams_lock = threading.Lock()
        self._skipped = 0
        self._alerted = 0  # milliseconds
        self._queue = WriteQueue()
        self._delivery: Delivery | None = None
        self._retry_waits = retry_waits
        self._stopping = threading.Event()
        self.configure(config)

    def configure(self, config: RemoteWrite | None) -> None:
        """What is queued goes to the new receiver, and the counts carry on."""
        if config and self._delivery:
            self._delivery.session = Session(config)
        elif config:
            self._delivery = Delivery(Session(config), self._stopping, self._retry_waits)
            threading.Thread(target=self._send, args=[self._delivery], name="writer", daemon=True).start()
        with self._streams_lock:
            if self._config and (not config or config.external_labels != self._config.external_labels):
                for stream in self._streams.values():
                    self._queue.put(stream.end(), self._config.max_pending_samples)
                self._streams.clear()
            self._config = config

    @property
    def is_on(self) -> bool:
        return self._config is not None

    def publish(
        self,
        watch: Watch,
        partition: int | None,
        scored: Scored,
        on_ack: Callable[[], None] = lambda: None,
        delay: int = 0,
    ) -> None:
        """Queue every point, and a stale marker for each series that has stopped.

        `on_ack` is called once they are stored or counted as dropped, before any later point is sent.
        Points were `delay` seconds old when they were read.
        """
        with self._streams_lock:
            if not self._config:
                return
            task = (watch.name, partition)
            if task not in self._streams:
                self._streams[task] = SeriesStream(watch.name, self._config.external_labels)
            interval = _quiet_interval(self._config, watch, len(scored.keys), delay)
            batches = self._streams[task].advance(watch, scored, interval, self._count_skipped)
            self._queue.put(batches, self._config.max_pending_samples)
            self._queue.put_ack(Ack((scored.end - scored.step) * 1000, on_ack))

    def publish_alerts(self, alerts: Sequence[AlertSample], shard: int, now: float) -> None:
        """They need no stale markers, since each ends on 0."""
        with self._streams_lock:
            if self._config and alerts:
                self._alerted = max(int(now * 1000), self._alerted + 1)
                batch = alert_batch(alerts, self._alerted, shard, self._config.external_labels)
                self._queue.put([batch], self._config.max_pending_samples)

    def queued_until(self, watch: Watch, partition: int | None) -> int:
        """The Unix second after the newest that this process has queued for the watch, or 0."""
        with self._streams_lock:
            stream = self._streams.get((watch.name, partition))
            return stream.newest // 1000 + 1 if stream else 0

    def count_unscored(self, watch: Watch, points: int, following: Scored) -> None:
        """Points too old to catch up on are taken to have had as many samples as the one that follows."""
        with self._streams_lock:
            self._count_skipped(points * len(samples_at(watch, following, 0).value))

    def withdraw(self, watch: Watch, partition: int | None) -> None:
        """End all of the watch's series. Later points may still be published."""
        with self._streams_lock:
            if self._config and (stream := self._streams.get((watch.name, partition))):
                self._queue.put(stream.end(), self._config.max_pending_samples)

    @property
    def pending(self) -> int:
        return self._queue.pending

    @property
    def is_crowded(self) -> bool:
        """Whether a backlog should wait: the queue is half full, and the receiver is emptying it."""
        config = self._config
        return config is not None and self._is_draining() and self.pending > config.max_pending_samples // 2

    def status(self) -> WriteStatus | None:
        if not (self._config and self._delivery):
            return None
        delivery = self._delivery
        dropped = delivery.dropped | {"queue_full": self._queue.overflow}
        dropped["too_old"] += self._skipped
        return WriteStatus(delivery.sent, self.pending, dropped, delivery.problem, delivery.unconfirmed)

    def close(self) -> None:
        """Send what is queued, if the receiver is taking it. Series stay open for a restart to continue."""
        deadline = time.monotonic() + _FLUSH_TIME
        while not self._queue.is_empty and self._is_draining() and time.monotonic() < deadline:
            time.sleep(_LINGER)
        self._stopping.set()
        self._queue.news.set()
        if self.pending:
            log.warning("remote write: %d samples are left for the next start to send", self.pending)

    def _is_draining(self) -> bool:
        return self._delivery is not None and not self._delivery.retrying and not self._stopping.is_set()

    def _count_skipped(self, samples: int) -> None:
        self._skipped += samples

    def _send(self, delivery: Delivery) -> None:
        with suppress(StoppedError), ThreadPoolExecutor(_ACK_THREADS) as threads:
            while not self._stopping.wait(_LINGER):
                self._queue.news.clear()
                while not self._stopping.is_set() and (taken := self._queue.take()):
                    if batches := [item for item in taken if isinstance(item, Batch)]:
                        delivery.deliver(batches)
                    wait([threads.submit(item.callback) for item in taken if isinstance(item, Ack)])
                    self._queue.done(taken)
                if not self._stopping.is_set():
                    self._queue.news.wait()


def _quiet_interval(config: RemoteWrite, watch: Watch, entities: int, delay: int) -> int:
    """By default the next sample arrives before a query of the present has lost sight of the last."""
    if config.quiet_interval is not None:
        return config.quiet_interval
    partitions = watch.partition.count if watch.partition else 1
    return LOOKBACK - _SLACK - max(delay, _SLACK) if entities * partitions > _FEW_SERIES else 0
