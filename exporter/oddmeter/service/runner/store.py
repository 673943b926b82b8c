"""What one task keeps between runs: its model, its streaming state, and how far it has published."""

import logging

import numpy as np

from oddmeter.pipeline.model import Model, Span
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.runner.state import Migration, TaskState
from oddmeter.service.tasks import Task
from oddmeter.storage.directory import Folder
from oddmeter.storage.files import Groups
from oddmeter_models.base.block import Arrays

_LOAD_ERRORS = (KeyError, IndexError, TypeError, ValueError)  # from arrays of other names, types or shapes

log = logging.getLogger(__name__)


class Store:
    def __init__(self, folder: Folder, fingerprint: str) -> None:
        self.folder = folder
        self._fingerprint = fingerprint

    def resume(self, task: Task, until: int) -> tuple[TaskState, int | None]:
        """Also the first point that remote write has yet to deliver, which outlives a change of settings."""
        # All are read before any is touched, as one may be in a newer format.
        model, snapshot = (self.folder.load(name, task.model_fingerprints) for name in ("model", "state"))
        mark = self.folder.load("published", fingerprint=None)
        self.folder.tidy()
        step = task.watch.step
        position = min(-(-int(mark["published"]["until"]) // step) * step, until) if mark else None
        start = min(position or until, until - step)
        try:
            state = _restored(task, start, model, snapshot) or _salvaged(task, start, model, snapshot)
        except _LOAD_ERRORS as error:
            for name in ("model", "state"):
                self.folder.set_aside(name, f"{self.folder.file(name)} does not load ({error!r})")
            state = TaskState(Pipeline(task.watch, start))
        if state.migration and state.migration.fitted_until > until:  # the clock has gone back
            state.migration = None
        return state, position

    def set_aside(self) -> None:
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


def _restored(task: Task, start: int, model: Groups | None, snapshot: Groups | None) -> TaskState | None:
    """None if the arrays are not those that this code scores with."""
    state = TaskState(Pipeline(task.watch, start))
    if snapshot and _layout(snapshot.get("scorer", {})) != _layout(state.snapshot()["scorer"]):
        return None
    try:
        if model:
            span = Span(int(model["fit"]["since"]), int(model["fit"]["until"]))
            state.adopt(Model(model["model"], span), _trained_with(model))
    except _LOAD_ERRORS:
        return None
    if snapshot:
        state.restore(snapshot)
    return state


def _salvaged(task: Task, start: int, model: Groups | None, snapshot: Groups | None) -> TaskState:
    """With all that was stored but the scorer's arrays."""
    state, at = TaskState(Pipeline(task.watch, start)), start
    if snapshot:
        at = min(int(snapshot["progress"]["cursor"]), start)
        under_no_known_model = snapshot["progress"] | {"fitted_until": np.array(-1)}
        state.restore(snapshot | {"progress": under_no_known_model})
    if model:
        log.info("%s: its stored model is from another version; refitting it from its history", task.name)
        state.migration = Migration(int(model["fit"]["until"]), _trained_with(model), at, state.alarmed)
    return state


def _trained_with(model: Groups) -> str:
    return model["fit"]["fingerprint"].tobytes().decode()


def _layout(arrays: Arrays) -> object:
    return {name: (array.dtype, array.shape[1:]) for name, array in arrays.items()}
