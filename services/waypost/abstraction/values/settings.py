"""The settings that `keep="values"` reads."""

from typing import Literal

from pydantic import Field

from waypost.settings import MethodSettings


class ValueSettings(MethodSettings):
    transitions: int | None = Field(None, ge=100, le=20_000_000)
    """Steps to collect from a simulator and count. By default the objective chooses."""
    discount: float | None = Field(None, gt=0, le=0.9999)
    """For the teacher and for planning on rewards. By default 0.9 to 0.99, by episode length."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` takes a GPU if there is one and the observations are pictures."""
    teacher_steps: int | None = Field(None, ge=1000, le=1_000_000_000)
    """`keep="values"`: simulator steps, or draws from a log, that the teacher learns from."""
    max_states: int = Field(1000, ge=2, le=10_000)
    """`keep="values"`: the most states."""
    beta: float = Field(1e-4, ge=1e-12, le=100)
    """`keep="values"`: the weight of the divergence between the encoder and the HMM prior."""


def discount_for(horizon: int) -> float:
    """Short episodes get a short view, which widens the gaps between actions' values."""
    return min(max(1 - 2.5 / horizon, 0.9), 0.99)
