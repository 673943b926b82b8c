"""What users can set. This module stays light, so that checking a config loads no detector."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

JOINED_QUORUM = 0.15
VOLUME = "volume"  # the auxiliary of a block that counts the events behind each point

Spans = tuple[tuple[int, int], ...]  # each has a start, and the first time after it, in Unix seconds


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class SeasonalOptions(Options):
    """A robust daily and weekly profile, judged at several time scales."""

    type: Literal["seasonal"] = "seasonal"
    quorum: float = Field(0, ge=0, le=1)
    """In a joined watch, the share of features that must deviate at once; at 0, any one of them is enough."""

    def bytes_for(self, features: int) -> int:
        return 0  # it is the baseline, which every watch has


class DonutOptions(Options):
    """A variational auto-encoder over sliding windows (Xu et al., 2018)."""

    type: Literal["donut"] = "donut"
    variant: Literal["forecast", "paper"] = "forecast"
    """`forecast` centres each window and hides its last point. `paper` does neither, has no band, and
    starts from `sharing: series`, `window: 120`, `hidden: 100`, `training_steps: 5000` and
    `samples: 1024`."""
    sharing: Literal["cluster", "watch", "series"] = "cluster"
    """Train one network for each ROCKA cluster, one for the whole watch, or one for each series."""
    window: int = Field(64, ge=16, le=1024)
    """Points in each window."""
    hidden: int = Field(64, ge=4, le=1024)
    """Units in each of the two hidden layers, each way."""
    latent: int = Field(6, ge=1, le=64)
    """Dimensions of z."""
    training_steps: int = Field(1200, ge=1, le=100_000)
    """Batches of 256 windows that a new network learns from. With `forecast`, one for under 50 series takes
    fewer in proportion, down to a fifth, and smaller ones, down to half."""
    m_elbo: bool = True
    """Leave missing points and known incidents out of the loss."""
    injection: float = Field(0.01, ge=0, le=0.5)
    """The share of points that training hides, as if they were missing."""
    mcmc: int = Field(10, ge=0, le=100)
    """Rounds of MCMC imputation for missing points."""
    samples: int = Field(1, ge=1, le=4096)
    """Draws of z behind each score. A single draw is the mean of z."""

    @model_validator(mode="before")
    @classmethod
    def _as_in_the_paper(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("variant") == "paper":
            sizes = {"window": 120, "hidden": 100, "training_steps": 5000, "samples": 1024}
            return {"sharing": "series"} | sizes | given
        return given

    def bytes_for(self, features: int) -> int:
        return (16 * self.window + 20) * features


class GaussianOptions(Options):
    """A multivariate Gaussian over the features of an entity."""

    type: Literal["gaussian"] = "gaussian"
    covariance: Literal["full", "independent"] = "full"
    """`full` also catches a broken correlation; `independent` needs less history."""

    def bytes_for(self, features: int) -> int:
        return 8 * features * features + 16 * features + 2600


class RrcfOptions(Options):
    """A robust random cut forest (Guha et al., 2016)."""

    type: Literal["rrcf"] = "rrcf"
    trees: int = Field(30, ge=1, le=500)
    """Trees in each series' forest."""
    tree_size: int = Field(256, ge=16, le=4096)
    """Points that each tree holds."""
    shingle: int = Field(8, ge=1, le=64)
    """Consecutive points that make up one point of the forest."""

    def bytes_for(self, features: int) -> int:
        dimensions = self.shingle * features  # two bytes each in a node's box, and a share of a sampled point
        return int(self.trees * self.tree_size * (8 + 2.1 * dimensions))


DetectorOptions = Annotated[
    SeasonalOptions | DonutOptions | GaussianOptions | RrcfOptions, Field(discriminator="type")
]


def default_detectors(features: int) -> tuple[DetectorOptions, ...]:
    if features == 1:
        return SeasonalOptions(), DonutOptions()
    # The Gaussian finds a fault in a few features; the profiles hold an outage of many.
    return GaussianOptions(), SeasonalOptions(quorum=JOINED_QUORUM)


@dataclass(frozen=True)
class Statistic:
    """What each point of a series says about the events behind it."""

    kind: Literal["share", "mean", "quantile", "unknown"]
    window: int  # seconds over which a point's events are counted
    whole: float = 1.0  # the value of a share that is all of them: 100 for a percentage
    quantile: float | None = None


@dataclass(frozen=True)
class Recipe:
    """All that a model depends on besides its data: a change here needs a new fit."""

    detectors: tuple[DetectorOptions, ...]
    features: int = 1
    step: int = 60
    timezone: str = "UTC"
    missing: Literal["gap", "zero"] = "gap"
    statistic: Statistic | None = None  # with one, blocks of a single feature may bring their volume
    listed: Spans = ()  # days of the history that are not to be learnt from

    @property
    def bytes_per_entity(self) -> int:
        """Roughly what a scorer holds for each entity."""
        return self.features * 4600 + sum(options.bytes_for(self.features) for options in self.detectors)


@dataclass(frozen=True)
class Policy:
    """What applies after calibration: a change here retrains nothing."""

    direction: Literal["up", "down", "both"] = "both"
    sensitivity: float = 1.0
    min_absolute: float = 0.0
    min_relative: float = 0.0  # a share of the expected value
    new_normal_after: int = 12 * 3600  # seconds
    listed: Spans = ()  # times that may be like any kind of day
