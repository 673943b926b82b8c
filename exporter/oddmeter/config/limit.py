"""A limit that a watch's series must not reach."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from oddmeter.config.values import Period, Text
from oddmeter_models.options import Options

LIMIT = "limit"  # the name of its query among a watch's auxiliaries


def _number_if_any(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"-?[\d.]+ ?(%|[a-zA-Z]+)", value):
        raise ValueError(f"{value} has a unit; write a bare number in the query's own, such as 0.9 or 2e9")
    try:
        number = float(value)
    except (TypeError, ValueError):
        if isinstance(value, str) and value.strip():
            return value.strip()
        raise ValueError("must be a number or a query") from None
    if not math.isfinite(number):
        raise ValueError("must be a finite number")
    return number


Bound = Annotated[float | Text, BeforeValidator(_number_if_any)]


class Limit(Options):
    """What a series must not reach. The time left is published, and pages while it is short."""

    above: Bound | None = None
    """A ceiling: a number, or a query whose series go with the watch's on the labels that both have."""
    below: Bound | None = None
    """In place of `above`: a floor."""
    within: Period = 86400
    """It pages when the limit is forecast to be reached within this time."""

    @model_validator(mode="before")
    @classmethod
    def _says_which(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError("must be a mapping; write it like {above: 1, within: 24h}")
        return value

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("needs above or below")
        if self.above is not None and self.below is not None:
            raise ValueError("has both above and below; keep one, and give the other a watch of its own")
        return self

    @property
    def side(self) -> Literal["above", "below"]:
        return "below" if self.above is None else "above"

    @property
    def bound(self) -> float | str:
        bound: float | str = getattr(self, self.side)
        return bound

    @property
    def query(self) -> str | None:
        return self.bound if isinstance(self.bound, str) else None
