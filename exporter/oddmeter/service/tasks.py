"""A task is a watch, or one partition of it: what a shard owns, ticks and stores state for."""

from dataclasses import dataclass

from oddmeter.config.schema import Config, Prometheus, Watch
from oddmeter.hashing import hash_data, hash_text
from oddmeter_models.options import VOLUME

# The defaults of 0.1.0, which must not follow today's.
_FORMAT1_DEFAULTS: dict[str, dict[str, object]] = {
    "seasonal": {"quorum": 0},
    "donut": {
        "variant": "forecast",
        "sharing": "cluster",
        "window": 64,
        "hidden": 64,
        "latent": 6,
        "training_steps": 1200,
        "m_elbo": True,
        "injection": 0.01,
        "mcmc": 10,
        "samples": 1,
    },
    "gaussian": {"covariance": "full"},
    "rrcf": {"trees": 30, "tree_size": 256, "shingle": 8},
}
_FORMAT1_SINGLE = [["seasonal", {}], ["donut", {}]]
_FORMAT1_JOINED = [["gaussian", {}], ["seasonal", {"quorum": 0.15}]]


@dataclass(frozen=True)
class Task:
    prometheus: Prometheus
    watch: Watch
    partition: int | None

    @property
    def name(self) -> str:
        return self.watch.name if self.partition is None else f"{self.watch.name}@{self.partition}"

    @property
    def model_fingerprint(self) -> str:
        """Changes when the stored model and state are of no more use, if only through a new default."""
        return self._of_model([each.model_dump() for each in self.watch.recipe.detectors])

    @property
    def model_fingerprints(self) -> tuple[str, ...]:
        """That one, and what earlier formats made of the same config."""
        return self.model_fingerprint, self._of_model(_format1_detectors(self.watch))

    @property
    def history_fingerprint(self) -> str:
        """Changes when fetched history is of no more use. A header may name a tenant."""
        server = self.prometheus
        headers = {name: value.get_secret_value() for name, value in server.headers.items()}
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
        return _digest(self._series(), server.display_url, server.params, headers)

    @property
    def training_fingerprint(self) -> str:
        """Changes when the model can go on scoring, but should be fitted again at once."""
        incidents = [[each.start, each.end, each.match] for each in self.watch.incidents]
        calendar = [self.watch.calendar.contents] if self.watch.calendar else []
        limit = [self.watch.limit.side] if self.watch.limit else []
        return _digest(self.history_fingerprint, self.watch.history, incidents, *limit, *calendar)

    @property
    def hindcast_fingerprint(self) -> str:
        """A watch with a limit has an empty hindcast, which must go with the limit."""
        return self.model_fingerprint + "-limit" * bool(self.watch.limit)

    def _of_model(self, detectors: object) -> str:
        watch = self.watch
        settings = [self._series(), detectors, watch.timezone, watch.missing]
        if not watch.volume and VOLUME in watch.model_copy(update={"volume": True}).auxiliary:
            settings.append("without its volume")
        if watch.peers is not None:
            settings.append({"peers": sorted(watch.peers)})
        return _digest(*settings)

    def _series(self) -> object:
        watch = self.watch
        partition = watch.partition and [watch.partition.by, watch.partition.count]
        series = [list(watch.features.items()), sorted(watch.join_on), watch.step, partition]
        # A derived volume is left out: what was stored without it is still of use.
        return [*series, {VOLUME: watch.volume}] if isinstance(watch.volume, str) else series


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    def tasks(self, config: Config) -> list[Task]:
        """A watch's partitions are dealt out in turn, starting from a shard that its name picks."""
        return [
            Task(config.prometheus, watch, partition)
            for watch in config.watches
            for partition in (range(watch.partition.count) if watch.partition else [None])
            if (hash_text(watch.name) + (partition or 0)) % self.count == self.index
        ]


def _digest(*settings: object) -> str:
    return f"{hash_data(settings):016x}"


def _format1_detectors(watch: Watch) -> object:
    """As format 1 fingerprinted them: only the options that were not at its defaults."""
    if not watch.detectors:
        return _FORMAT1_SINGLE if len(watch.features) == 1 else _FORMAT1_JOINED
    return [[each.type, _changed(each.type, each.model_dump(exclude_unset=True))] for each in watch.detectors]


def _changed(detector: str, given: dict[str, object]) -> dict[str, object]:
    defaults = _FORMAT1_DEFAULTS.get(detector, {})
    return {name: value for name, value in given.items() if value != defaults.get(name, value)}
