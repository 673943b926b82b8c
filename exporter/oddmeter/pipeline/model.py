"""A fitted model, with what is needed to tell when the next one is due."""

from dataclasses import dataclass

from oddmeter_models.base.block import Arrays
from oddmeter_models.fitting import other_clock


@dataclass(frozen=True)
class Span:
    """The history that a fit had, in Unix seconds."""

    since: int  # most of the entities have points from here on
    until: int


@dataclass(frozen=True)
class Model:
    arrays: Arrays
    span: Span

    def advice(self, timezone: str) -> str | None:
        if not (found := other_clock(self.arrays, timezone)):
            return None
        zone, count = found
        return (
            f"The daily pattern of {count:,} series kept to the clocks of {zone}, not of {timezone}. "
            f"It was followed. To have such changes expected, set timezone: {zone}, or a zone like it."
        )
