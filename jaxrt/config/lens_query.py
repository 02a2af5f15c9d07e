"""What can be asked of `jaxrt lens`."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from jaxrt.config.camera import SENSORS, Distance, FNumber, Sensor, Time
from jaxrt.config.model import File, Length, Model, fault_at, listed


class LensQuery(Model):
    file: File | None = None
    focal_length: Length | None = None
    f_number: FNumber | None = None
    focus: Distance = math.inf
    coc: Length | None = None
    sensor: Sensor | None = None  # type: ignore
    sensor_width: Length | None = None
    at: Annotated[list[Distance], listed(Distance)] = Field(default_factory=list)
    shutter: Time | None = None
    iso: Length = 100.0

    @model_validator(mode="after")
    def _names_one_lens(self) -> Self:
        if bool(self.file) == bool(self.focal_length):
            raise fault_at("focal_length", "give this or a lens table's file, but not both")
        if self.focal_length and not self.f_number:
            raise fault_at("f_number", "this is required with a focal length")
        if self.f_number == math.inf:
            raise fault_at("f_number", "must be finite")
        if self.sensor and self.sensor_width:
            raise fault_at("sensor", "give this or the sensor's width, not both")
        return self

    @property
    def sensor_size(self) -> tuple[float, float]:
        """In millimetres; 3:2 unless it is named."""
        return (
            (self.sensor_width, self.sensor_width / 1.5) if self.sensor_width else SENSORS[self.sensor or "full_frame"]
        )
