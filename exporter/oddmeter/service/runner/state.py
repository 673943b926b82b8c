"""A pipeline, with what the service must remember about it."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from oddmeter.frame import Source, key_of
from oddmeter.grafana.feedback import NewNormal
from oddmeter.pipeline.model import Model
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.pipeline.scored import Scored
from oddmeter.promql import label_filter
from oddmeter.storage.files import Groups
from oddmeter_models.base.block import Keys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Migration:
    """Bridges the time between a stored model that this code cannot load and the refit that replaces it."""

    fitted_until: int  # where the stored history ends
    trained_with: str  # the old model's `training_fingerprint`
    at: int  # where the old state ends
    alarmed: Keys  # the entities that were anomalous there

    def withhold_changes(self, scored: Scored) -> Scored:
        """Without a model, no routine is known and an outage soon looks normal.

        So a score that would start or end an alarm is withheld.
        """
        score = scored.scores.score
        agrees = (score > 1) == np.isin(scored.keys, self.alarmed)[:, None]
        return replace(scored, scores=replace(scored.scores, score=np.where(agrees, score, np.nan)))

    def complete(self, pipeline: Pipeline, source: Source) -> None:
        """Warm the new model up to where the old state ends, and accept each level that was normal there.

        The stored history is up to a `retrain` older, and so lacks any change that was accepted since.
        """
        for _ in pipeline.advance(source, self.at):
            pass
        alarmed = set(self.alarmed.tolist())
        pipeline.accept(lambda labels: key_of(labels) not in alarmed)


@dataclass
class TaskState:
    pipeline: Pipeline
    trained_with: str = ""  # the `training_fingerprint` of the last fit
    accepted: set[int] = field(default_factory=set)  # ids of the new-normal annotations that were applied
    alarmed: Keys = field(default_factory=lambda: np.empty(0, np.uint64))  # at their last score
    migration: Migration | None = None

    @property
    def awaits_refit(self) -> bool:
        return self.migration is not None and not len(self.pipeline.fitted)

    def adopt(self, model: Model, trained_with: str) -> None:
        pipeline = self.pipeline
        if not len(model.arrays["keys"]):
            self.migration = None
        if not len(pipeline.fitted) and not self.migration:  # the replay undoes them
            self.accepted.clear()
        pipeline.adopt(model)
        self.trained_with = trained_with
        if self.migration:
            pipeline.cursor = self.migration.at - pipeline.warm_up

    def complete_migration(self, source: Source) -> None:
        """Does nothing before the refit is adopted. An error loses nothing."""
        if self.migration and not self.awaits_refit:
            self.migration.complete(self.pipeline, source)
            self.migration = None

    def advance(self, source: Source, until: int) -> Iterator[Scored]:
        # Through `map`, which holds no block while the next read waits.
        return map(
            self.migration.withhold_changes if self.migration else self._note_alarms,
            self.pipeline.advance(source, until),
        )

    def accept(self, new_normals: Iterable[NewNormal]) -> bool:
        """Whether any was new. They wait while the pipeline warms up, as the level is not yet known."""
        pipeline = self.pipeline
        if pipeline.cursor < pipeline.published or self.migration:
            return False
        new = [annotation for annotation in new_normals if annotation.id not in self.accepted]
        for annotation in new:
            count = pipeline.accept(label_filter(annotation.match))
            self.accepted.add(annotation.id)
            log.info(
                "%s: new normal for %d series, by annotation %d", pipeline.watch.name, count, annotation.id
            )
        return bool(new)

    def snapshot(self) -> Groups:
        accepted = np.array(sorted(self.accepted), np.int64)
        return self.pipeline.state() | {"feedback": {"accepted": accepted}, "alarmed": {"keys": self.alarmed}}

    def restore(self, snapshot: Groups) -> None:
        self.pipeline.restore(snapshot)
        self.accepted = set(snapshot["feedback"]["accepted"].tolist())
        self.alarmed = snapshot["alarmed"]["keys"]

    def _note_alarms(self, scored: Scored) -> Scored:
        score = scored.scores.score[:, -1]
        still = np.isnan(score) & np.isin(scored.keys, self.alarmed)
        self.alarmed = scored.keys[(score > 1) | still]
        return scored
