"""What all forms of the camera come down to."""

from typing import Any

import numpy as np

from jaxrt.assemble.values import Numbers, Values, cross, norm, unit, vec, xp
from jaxrt.config import camera as keys
from jaxrt.config.layout import DERIVED
from jaxrt.core.vector import Frame


class Optics:
    """A camera's first-order numbers, in metres, whichever form it was given in."""

    def __init__(self, values: Values) -> None:
        camera, (width, height) = values.spec.camera, values.spec.film.size
        focus, view = values.one(camera.focus_distance), values.one(camera.look_at) - values.one(camera.position)
        self.vergence = 1 / xp.where(focus == DERIVED, norm(view), focus)
        self.axes = _axes(unit(view), unit(values.one(camera.up)))
        self.tall = 1 / values.optional(camera.pixel_aspect, 1.0)
        self.focal_length: Any = None
        if isinstance(camera, keys.GraphicsCamera):
            self.pitch = 2 * xp.tan(xp.radians(values.one(camera.vfov)) / 2) / height / self.tall
            self.diameter = values.one(camera.aperture)
            return
        millimetres = (
            keys.SENSORS[camera.sensor][width < height] if camera.sensor else values.one(camera.sensor_width_mm)
        )
        self.pixel: Any = millimetres / 1000 / width
        if isinstance(camera, keys.CompoundCamera):
            table = values.assets.lens
            assert table
            self.focal_length, self.f_number = table.focal_length, values.optional(camera.f_number, table.f_number)
            self.pitch = self.pixel / table.image_scale(self.vergence)
        else:
            crop = keys.crop_factor(camera.sensor, millimetres) if camera.equivalent_focal_length_mm else 1
            self.focal_length = values.one(camera.focal_length_mm or camera.equivalent_focal_length_mm) / 1000 / crop
            self.f_number = values.one(camera.f_number)
            self.swing, self.tilt = (xp.radians(values.optional(slot, 0.0)) for slot in (camera.swing, camera.tilt))
            # The lens equation gives 1 / (distance to the sensor).
            self.pitch = self.pixel * (xp.cos(self.tilt) * xp.cos(self.swing) / self.focal_length - self.vergence)
        self.diameter = self.focal_length / self.f_number


def _axes(forward: Numbers, up: Numbers) -> Frame:
    # A view along `up` is taken as the end of a tilt from facing -z (or +y, where z is up).
    level = xp.where(abs(up[2]) < 0.9, np.array([0.0, 0.0, -1.0]), np.array([0.0, 1.0, 0.0]))
    right = cross(forward, up)
    right = unit(xp.where(norm(right) > 1e-6, right, cross(level, up)))
    return Frame(vec(right), vec(cross(right, forward)), vec(forward))
