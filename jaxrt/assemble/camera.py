"""Both forms of the camera become the same thin lens."""

import numpy as np

from jaxrt.assemble.values import Numbers, Values, cross, norm, single_precision, unit, vec, xp
from jaxrt.camera.filters import FILTERS
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.config import schema
from jaxrt.config.layout import DERIVED
from jaxrt.core.vector import Frame


def build_camera(values: Values) -> ThinLens:
    camera, film = values.spec.camera, values.spec.film
    position, focus = values.one(camera.position), values.one(camera.focus_distance)
    view = values.one(camera.look_at) - position
    vergence = 1 / xp.where(focus == DERIVED, norm(view), focus)
    if isinstance(camera, schema.GraphicsCamera):
        pitch = 2 * xp.tan(xp.radians(values.one(camera.vfov)) / 2) / film.size[1]
        diameter = values.one(camera.aperture)
    else:
        focal_length = values.one(camera.focal_length_mm) / 1000
        # The lens equation gives 1 / (distance to the sensor).
        pitch = values.one(camera.sensor_width_mm) / 1000 / film.size[0] * (1 / focal_length - vergence)
        diameter = focal_length / values.one(camera.f_number)
    axes = _axes(unit(view), unit(values.one(camera.up)))
    return single_precision(
        ThinLens(vec(position - values.origin), axes, pitch, vergence, diameter / 2, FILTERS[film.filter])
    )


def _axes(forward: Numbers, up: Numbers) -> Frame:
    # A view along `up` is taken as the end of a tilt from facing -z (or +y, where z is up).
    level = xp.where(abs(up[2]) < 0.9, np.array([0.0, 0.0, -1.0]), np.array([0.0, 1.0, 0.0]))
    right = cross(forward, up)
    right = unit(xp.where(norm(right) > 1e-6, right, cross(level, up)))
    return Frame(vec(right), vec(cross(right, forward)), vec(forward))
