"""The settings of a watch that are mappings of their own."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from oddmeter import promql
from oddmeter.config.values import Duration, LabelName, Share, Text, Time
from oddmeter_models.options import Options


def _source_label(name: str) -> str:
    if "," in name:
        raise ValueError(f"write several labels as a list: [{name}]")
    if re.search(r"""["'`={}]""", name):
        raise ValueError(f"{name!r} is not a label name; write it bare, like service or service.name")
    return name


SourceLabel = Annotated[Text, AfterValidator(_source_label)]


class MinDeviation(Options):
    """A point is anomalous only if it is at least this far from the expected value."""

    absolute: float = Field(0.0, ge=0, allow_inf_nan=False)
    """In the query's units."""
    relative: Share = 0.0
    """As a share of the expected value: `10%` or `0.1`."""

    @model_validator(mode="before")
    @classmethod
    def _says_which(cls, value: object) -> object:
        if isinstance(value, str):
            key = "relative" if "%" in value else "absolute"
            raise ValueError(f"must be a mapping; write it like {{{key}: {value}}}")
        return value


class Alert(Options):
    """How a watch reaches a person."""

    enabled: bool = True
    """Whether the watch can page. One that cannot is still evidence in the incidents of others."""
    per: Literal["incident", "series"] = "incident"
    """`series` gives each series an alert of its own, with no grouping and no paging threshold."""
    for_: Duration | None = Field(None, alias="for")
    """How long a series must be anomalous first. Left out: longer than a blip, or 0s with `per: series`."""
    keep_firing_for: Duration | None = None
    """How long a series must be normal before the alert resolves: ten steps, up to 30m, at least two."""
    severity: Text = "warning"
    """The alert's `severity` label. `critical` counts double towards a page, and `info` never pages."""
    labels: dict[LabelName, str] = Field({})
    """More labels, for routing."""
    runbook_url: str | None = None
    """Your own runbook, in place of oddmeter's."""


class Incident(Options):
    """A known incident, which is not learnt as normal."""

    start: Time
    """When it began: `2026-03-01T14:00:00Z`, or Unix seconds."""
    end: Time
    """When it was over."""
    match: str = "{}"
    """A selector for the series that it touched, such as `{service="checkout"}`."""

    @field_validator("match")
    @classmethod
    def _is_selector(cls, match: str) -> str:
        promql.label_filter(match)
        return match

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end < self.start:
            raise ValueError("ends before it starts; swap start and end")
        return self

    def matches(self, labels: Sequence[Mapping[str, str]]) -> list[bool]:
        """Whether it touched each of these series."""
        return list(map(promql.label_filter(self.match), labels))


class Partition(Options):
    """Splits a watch, so that several shards can share it."""

    by: SourceLabel
    """The label whose values are shared out. The query's result must keep it."""
    count: int = Field(ge=1, le=1024)
    """The number of partitions. Changing it retrains the watch."""

    @field_validator("by", mode="before")
    @classmethod
    def _is_one_label(cls, name: object) -> object:
        if isinstance(name, list) or (isinstance(name, str) and re.search(r"^__|[\s,]", name)):
            raise ValueError("must be one label that the query's result keeps, such as service")
        return name
