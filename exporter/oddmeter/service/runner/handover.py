"""What bridges the time between a stored model that this code cannot load and the refit that replaces it."""

from dataclasses import dataclass, replace

import numpy as np

from oddmeter.frame import Source, key_of
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.pipeline.scored import Scored
from oddmeter_models.base.block import Keys


@dataclass(frozen=True)
class Handover:
    fitted_until: int  # where the stored history ends
    trained_with: str  # the old model's `training_fingerprint`
    at: int  # where the old state ends
    alarmed: Keys  # the entities that were anomalous there

    def vet(self, scored: Scored) -> Scored:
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
