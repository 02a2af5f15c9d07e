"""The table for each kind of shape."""

from collections.abc import Sequence

import numpy as np

from jaxrt.assemble.values import Numbers, Values, cross, dot, norm, unit, vec, xp
from jaxrt.config import schema
from jaxrt.core.vector import Frame
from jaxrt.geometry.aggregate import ROUNDING
from jaxrt.geometry.shapes import Box, Plane, Quad, Sphere


def build_spheres(values: Values, spheres: Sequence[schema.Sphere]) -> Sphere:
    return Sphere(vec(values.places(s.center for s in spheres)), values.column(s.radius for s in spheres))


def build_planes(values: Values, planes: Sequence[schema.Plane]) -> Plane:
    point, normal = (
        values.places(plane.point for plane in planes),
        unit(values.column(plane.normal for plane in planes)),
    )
    guide = xp.where(abs(normal[:, :1]) < 0.9, np.array([1.0, 0.0, 0.0]), np.array([0.0, 0.0, -1.0]))
    v = unit(cross(normal, guide))
    u = cross(v, normal)
    return Plane(vec(normal), dot(normal, point), vec(u), dot(u, point), vec(v), dot(v, point))


def corner_and_edges(values: Values, quads: Sequence[schema.Quad]) -> tuple[Numbers, Numbers, Numbers]:
    edges = values.column(quad.edge_u for quad in quads), values.column(quad.edge_v for quad in quads)
    return values.places(quad.corner for quad in quads), *edges


def build_quads(values: Values, quads: Sequence[schema.Quad]) -> Quad:
    corner, edge_u, edge_v = corner_and_edges(values, quads)
    across = cross(edge_u, edge_v)
    normal, area = unit(across), norm(across)[:, None]
    u, v = cross(edge_v, normal) / area, cross(normal, edge_u) / area
    farthest = abs(corner) + abs(edge_u) + abs(edge_v)
    reach = 0.5 + ROUNDING * xp.maximum(dot(abs(u), farthest), dot(abs(v), farthest))
    return Quad(vec(normal), dot(normal, corner), vec(u), dot(u, corner), vec(v), dot(v, corner), reach)


def build_boxes(values: Values, boxes: Sequence[schema.Box]) -> Box:
    axes = _rotated_axes(values, boxes)
    frame = Frame(vec(axes[:, 0]), vec(axes[:, 1]), vec(axes[:, 2]))
    return Box(
        vec(values.places(box.center for box in boxes)), frame, vec(values.column(box.size for box in boxes) / 2)
    )


def _rotated_axes(values: Values, boxes: Sequence[schema.Box]) -> Numbers:
    """Where x, y and z point after turns about the world's x, then y, then z: (boxes, axis, component)."""
    angles, axes = xp.radians(values.column(box.rotate for box in boxes)), np.eye(3)
    for i, pivot in enumerate(np.eye(3)):
        cos, sin = xp.cos(angles[:, i, None, None]), xp.sin(angles[:, i, None, None])
        axes = axes * cos + cross(pivot, axes) * sin + axes * pivot * (1 - cos)
    return axes
