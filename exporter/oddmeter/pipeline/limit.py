"""A watch's forecast of its limit, which has no fit of its own and so goes on from one model to the next."""

from oddmeter.config.limit import LIMIT, Limit
from oddmeter_models.base.block import Arrays, Block, Keys
from oddmeter_models.base.table import under
from oddmeter_models.limits import Outlook
from oddmeter_models.limits.forecaster import Forecaster


def past_of(limit: Limit) -> str:
    """The name of its arrays, in a model and in a state. One side is of no use for the other."""
    return f"limit_{limit.side}"


class LimitForecast:
    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self._forecaster = Forecaster(limit.side)

    def advance(self, block: Block) -> Outlook:
        bound = block.beside(LIMIT) if self.limit.query else float(self.limit.bound)
        return self._forecaster.advance(block, bound, self.limit.within)

    def adopt(self, model: Arrays) -> None:
        if past := under(past_of(self.limit), model):
            self._forecaster.recall(past)

    def evict(self, keys: Keys) -> None:
        self._forecaster.evict(keys)

    def state(self) -> dict[str, Arrays]:
        return {past_of(self.limit): self._forecaster.state()}

    def restore(self, state: dict[str, Arrays]) -> None:
        if own := state.get(past_of(self.limit)):
            self._forecaster.restore(own)
