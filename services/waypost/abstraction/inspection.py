"""What a state stands for, in the observation's own terms."""

import numpy as np

from waypost.abstraction.estimators.quantiser import Quantiser
from waypost.abstraction.sensors import Sensors, sensor_names

_MOST_MEMBERS = 12


def describe_state(
    quantiser: Quantiser, state: int
) -> dict[str, list[float] | tuple[float, float]]:
    """For each sensor that counts: a list of the state's values, or a (low, high) range of them.

    Empty where the observation has too many numbers to name, as a picture has.
    """
    centres = quantiser.centres[quantiser.centre_states == state]
    if Sensors(quantiser.spec).sketched or not len(centres):
        return {}
    sensors = np.abs(quantiser.matrix).argmax(0)
    scales = quantiser.matrix[sensors, np.arange(len(sensors))]
    names = np.array(sensor_names(quantiser.spec))[sensors].tolist()
    if quantiser.neighbours == 1:
        return {name: np.unique(own).tolist() for name, own in zip(names, centres.T, strict=True)}
    reach = quantiser.nearby(centres)[2][:, :2].max(1, keepdims=True) / 2
    lows, highs = (centres - reach).min(0) / scales, (centres + reach).max(0) / scales
    return dict(zip(names, zip(lows.tolist(), highs.tolist(), strict=True), strict=True))


def spelled(values: list[float] | tuple[float, float]) -> str:
    if isinstance(values, tuple):
        return "{:.3g} to {:.3g}".format(*values)
    more = " …" * (len(values) > _MOST_MEMBERS)
    return " or ".join(f"{value:g}" for value in values[:_MOST_MEMBERS]) + more
