"""The free values, as the coordinates in which a fit is most nearly linear."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxrt.assemble import Values
from jaxrt.assemble.camera import Optics
from jaxrt.config.keys import DIFFERENTIABLE, Role, role
from jaxrt.config.model import BRIGHTEST, LARGEST
from jaxrt.errors import Fault, InputError, suggestion

FOCUS = "camera.focus_distance"
APERTURES = ("camera.aperture", "camera.f_number")
LOG_RANGE = (1e-6, 1e6)  # a pinhole, and any real lens, lies within this


@dataclass(frozen=True)
class Parameter:
    """One number: a lens value, or one channel of a colour.

    Its coordinate is 1 / focus, the logarithm of another lens value, or a colour as it is.
    """

    key: str
    channel: int | None
    bounds: tuple[float, float]  # of the value
    typical: float  # the size against which a coordinate near zero is judged

    @property
    def logarithmic(self) -> bool:
        return self.channel is None and self.key != FOCUS

    def coordinate(self, value: float) -> float:
        value = min(max(value, self.bounds[0]), self.bounds[1])
        return math.log(value) if self.logarithmic else 1 / value if self.key == FOCUS else value

    def value(self, coordinate: float) -> float:
        return math.exp(coordinate) if self.logarithmic else 1 / coordinate if self.key == FOCUS else coordinate

    def slope(self, coordinate: float) -> float:
        """Of the value, by the coordinate."""
        return math.exp(coordinate) if self.logarithmic else -1 / coordinate**2 if self.key == FOCUS else 1.0

    def unit(self, coordinate: float) -> float:
        """The change in the coordinate that counts as 100%."""
        return 1.0 if self.logarithmic else max(coordinate, self.typical)


class Parameters:
    def __init__(self, values: Values, free: Sequence[str], bounds: Mapping[str, Any], vergence: float) -> None:
        """`vergence` is typical of what the camera sees."""
        self.keys = list(dict.fromkeys(free))
        self.items: list[Parameter] = []
        start = []
        for key in self.keys:
            given = np.asarray(values.one(values.layout.slots[key]), float)
            if key == FOCUS:
                given = 1 / np.maximum(np.float64(Optics(values).vergence), 1 / LARGEST)
            low, high = _domain(values, key, vergence)
            wanted = bounds.get(key, (low, high))
            limits = max(low, wanted[0]), min(high, wanted[1])
            if not limits[0] < limits[1]:
                raise InputError(Fault(f"leaves no room within {low:g} to {high:g}", f"bounds.{key}"))
            typical = vergence / 3 if key == FOCUS else 0.3 if role(key) is Role.COLOR else (given.max() or 1) / 10
            for channel in range(3) if given.ndim else [None]:
                self.items.append(Parameter(key, channel, limits, float(typical)))
                start.append(self.items[-1].coordinate(float(given if channel is None else given[channel])))
        self.start = np.array(start)
        self.low, self.high = np.sort([[p.coordinate(end) for end in p.bounds] for p in self.items]).T

    def index(self, *keys: str) -> int | None:
        return next((i for i, p in enumerate(self.items) if p.key in keys), None)

    def units(self, point: np.ndarray) -> np.ndarray:
        return np.array([p.unit(x) for p, x in zip(self.items, point, strict=True)])

    def values(self, point: np.ndarray) -> dict[str, Any]:
        return self._by_key([p.value(x) for p, x in zip(self.items, point, strict=True)])

    def errors(self, point: np.ndarray, errors: np.ndarray) -> dict[str, Any]:
        return self._by_key([abs(p.slope(x)) * e for p, x, e in zip(self.items, point, errors, strict=True)])

    def _by_key(self, numbers: Sequence[float]) -> dict[str, Any]:
        grouped = {
            key: [float(n) for p, n in zip(self.items, numbers, strict=True) if p.key == key] for key in self.keys
        }
        return {key: group if len(group) > 1 else group[0] for key, group in grouped.items()}


def check_free(values: Values, free: Sequence[str], bounds: Mapping[str, Any]) -> None:
    slots, faults = values.layout.slots, []
    for key in free:
        if key not in slots:
            faults.append(Fault("this scene has no such number" + suggestion(key, filter(role, slots)), key))
        elif not role(key):
            faults.append(Fault(f"cannot be fitted; what can is {DIFFERENTIABLE}", key))
    faults += [Fault("has bounds but is not free" + suggestion(key, free), key) for key in bounds if key not in free]
    if faults:
        raise InputError(*faults)


def _domain(values: Values, key: str, vergence: float) -> tuple[float, float]:
    if key == FOCUS:
        focal_length = values.layout.slots.get("camera.focal_length_mm")
        nearest = 1.05 * float(values.one(focal_length)) / 1000 if focal_length else 1e-3 / vergence
        return nearest, 1e6 / vergence
    if role(key) is Role.LENS:
        return LOG_RANGE[0], 179.0 if key == "camera.vfov" else LOG_RANGE[1]
    return 0.0, 1.0 if role(key) is Role.COLOR else BRIGHTEST
