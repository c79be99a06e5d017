"""The settings of `abstraction`."""

from typing import Literal

from pydantic import Field

from waypost.settings import MethodSettings


class Settings(MethodSettings):
    keep: Literal["auto", "control", "values"] = "auto"
    """What the states must hold on to: all that actions change, or what the rewards depend on."""
    estimator: Literal[
        "auto",
        "tiles",
        "exact",
        "memory",
        "quantised",
        "history",
        "encoded",
        "values",
        "bottleneck",
    ] = "auto"
    """How observations become states. `auto` tries the cheapest first."""
    transitions: int | None = Field(None, ge=100, le=20_000_000)
    """The most steps of a simulator to learn from. By default each estimator has its own."""
    discount: float | None = Field(None, gt=0, le=0.9999)
    """For the teacher and for planning on rewards. By default each estimator has its own."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` takes a GPU if there is one and the observations are pictures."""
    teacher_steps: int | None = Field(None, ge=1000, le=1_000_000_000)
    """`keep="values"`: simulator steps, or draws from a log, that the teacher learns from."""
    max_states: int | None = Field(None, ge=2, le=100_000)
    """The most states. By default 1,000 for `keep="values"`."""
    updates: int | None = Field(None, ge=10, le=10_000_000)
    """The gradient steps of `encoded` or `bottleneck`."""
    beta: float | None = Field(None, ge=1e-12, le=100)
    """The weight of the bottleneck's divergence. Giving it selects the bottleneck for `values`."""

    @property
    def bottleneck(self) -> bool:
        return self.estimator == "bottleneck" or self.beta is not None

    @property
    def estimators(self) -> tuple[str, ...]:
        """Those to try, in order."""
        if self.estimator != "auto":
            return ("values" if self.estimator == "bottleneck" else self.estimator,)
        listing = ("tiles", "exact", "memory", "quantised", "history", "encoded")
        return {"auto": (*listing, "values"), "control": listing, "values": ("values",)}[self.keep]


def discount_for(horizon: int) -> float:
    """Short episodes get a short view, which widens the gaps between actions' values."""
    return min(max(1 - 2.5 / horizon, 0.9), 0.99)
