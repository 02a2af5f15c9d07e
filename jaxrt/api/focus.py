"""Focusing on a named object or on a pixel."""

from typing import Any

import jax
import numpy as np

from jaxrt.assemble import Values, build_camera, build_world
from jaxrt.assemble.optics import Optics
from jaxrt.assemble.shapes import extents
from jaxrt.assemble.values import dot, single_precision, stacked, unit, vec, xp
from jaxrt.assemble.world import build_geometry
from jaxrt.config import schema
from jaxrt.config.keys import FOCUS
from jaxrt.core.precision import in_32_bits
from jaxrt.core.record import is_traced
from jaxrt.core.vector import Ray
from jaxrt.rendering.first_hits import distances, first_hits


@in_32_bits
def focused(values: Values) -> Values:
    """With `camera.focus_on` worked out. The distance that it finds has no derivative."""
    subject: Any = values.spec.camera.focus_on
    if subject is None or FOCUS in values.traced:
        return values
    fixed = jax.tree.map(lambda leaf: jax.lax.stop_gradient(leaf) if is_traced(leaf) else leaf, values)
    fixed = fixed.changed({FOCUS: np.inf})
    if isinstance(subject, str):
        depth = _object_depth(fixed, fixed.spec.objects[subject])
    else:
        depth = np.inf
        for _ in range(3):  # focusing zooms the picture, and so moves the pixel a little
            depth = _pixel_depth(fixed.changed({FOCUS: _in_range(fixed, depth)}), fixed.one(subject))
    return values.changed({FOCUS: _in_range(fixed, depth)})


def _in_range(values: Values, depth: Any) -> Any:
    """A lens focuses no closer than life size, and on nothing behind it."""
    depth = depth if is_traced(depth) else np.float64(depth)
    focal_length = Optics(values).focal_length
    return xp.where(depth > 0, xp.maximum(depth, 0 if focal_length is None else 2 * focal_length), np.inf)


def _object_depth(values: Values, shape: schema.Shape) -> Any:
    """Of its surface, toward its centre; or of the centre itself, if that ray passes through a hole."""
    eye, forward = values.places([values.spec.camera.position]), stacked(Optics(values).axes.z)
    bounded = not isinstance(shape, schema.Plane | schema.RGBD)
    way = extents(values, [shape]).center - eye if bounded else forward[None]
    ray = Ray(vec(eye), vec(unit(way)))
    distance = distances(*single_precision((build_geometry(values, [shape]), ray)))[0]
    return xp.where((distance < np.inf) | (not bounded), distance * dot(unit(way), forward), dot(way, forward))[0]


def _pixel_depth(values: Values, pixel: Any) -> Any:
    film = values.spec.film
    x, y = ((pixel + 0.5) / np.array([film.width, film.height]) - 0.5) * np.array(film.size)
    return first_hits(build_world(values), build_camera(values), single_precision((x[None], -y[None]))).depth[0]
