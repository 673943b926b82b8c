"""What one unit keeps between runs: its model, its streaming state, and how far it has published."""

import numpy as np

from oddmeter.pipeline.model import Model, Span
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.runner.state import UnitState
from oddmeter.service.units import Unit
from oddmeter.storage.directory import Folder
from oddmeter.storage.files import Groups


class Store:
    def __init__(self, folder: Folder, fingerprint: str) -> None:
        self.folder = folder
        self._fingerprint = fingerprint

    def resume(self, unit: Unit, until: int) -> tuple[UnitState, int | None]:
        """Also the first point that remote write has yet to deliver, which outlives a change of settings."""
        # All are read before any is touched, as one may be in a newer format.
        model, snapshot = (self.folder.load(name, self._fingerprint) for name in ("model", "state"))
        mark = self.folder.load("published", fingerprint=None)
        self.folder.tidy()
        step = unit.watch.step
        position = min(-(-int(mark["published"]["until"]) // step) * step, until) if mark else None
        start = min(position or until, until - step)
        state = UnitState(Pipeline(unit.watch, start))
        try:
            if model:
                span = Span(int(model["fit"]["since"]), int(model["fit"]["until"]))
                state.adopt(Model(model["model"], span), model["fit"]["fingerprint"].tobytes().decode())
            if snapshot:
                state.restore(snapshot)
        except (KeyError, IndexError, ValueError) as error:
            for name in ("model", "state"):
                self.folder.set_aside(name, f"{self.folder.file(name)} does not load ({error!r})")
            state = UnitState(Pipeline(unit.watch, start))
        return state, position

    def distrust(self) -> None:
        """Scoring has failed. The first time, the state goes; if that does not help, the model follows."""
        for name in ("state", "model"):
            if self.folder.has(name):
                self.folder.set_aside(name, f"scoring failed with {self.folder.file(name)}")
                return

    def save_model(self, model: Model, trained_with: str) -> None:
        fit = {
            "since": np.array(model.span.since),
            "until": np.array(model.span.until),
            "fingerprint": np.frombuffer(trained_with.encode(), np.uint8),
        }
        self.folder.save("model", {"model": model.arrays, "fit": fit}, self._fingerprint)

    def save_state(self, snapshot: Groups) -> None:
        self.folder.save("state", snapshot, self._fingerprint)

    def save_published(self, until: int) -> None:
        self.folder.save("published", {"published": {"until": np.array(until)}}, self._fingerprint)
