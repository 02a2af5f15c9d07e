"""The table for each kind of shape."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrt.assemble.motion import moves
from jaxrt.assemble.optics import Optics
from jaxrt.assemble.values import Numbers, Values, cross, dot, frame, norm, rotated_axes, stacked, unit, vec, xp
from jaxrt.config import schema
from jaxrt.geometry.bvh import SLACK
from jaxrt.geometry.mesh import Instance
from jaxrt.geometry.relief import DepthMap, Relief
from jaxrt.geometry.shapes import ROUNDING, Box, Plane, Quad, Sphere

FEWEST_STEPS, MOST_STEPS = 4, 96  # in the march through a depth map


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
    center, size = values.places(box.center for box in boxes), values.column(box.size for box in boxes)
    return Box(vec(center), frame(rotated_axes(values.column(box.rotate for box in boxes))), vec(size / 2))


def build_instances(values: Values, meshes: Sequence[schema.Mesh]) -> Instance:
    files, rows = values.assets.meshes, np.array(values.assets.mesh_rows(meshes))
    assert files
    (center, axes, _), scale = values.placed(meshes), values.column(mesh.scale for mesh in meshes)
    place = vec(center - values.origin), frame(axes), vec(scale), vec(1 / scale)
    return Instance(*place, vec(files.half_size[rows] * SLACK), files.root[rows], files.triangles)


def build_relief(values: Values, photos: Sequence[schema.RGBD]) -> Relief:
    """The photograph faces the entrance pupil, and covers the frame that the camera has with no shift."""
    optics, photo, film = Optics(values), values.assets.photo, values.spec.film.size
    assert photo
    scale = values.optional(photos[0].depth_scale, 0.001 if photo.whole else 1.0)
    pitch = optics.pitch * max(film[0] / photo.size[0], film[1] / photo.size[1])
    parallax = (photo.nearest - photo.farthest) / scale * optics.diameter / 2 / pitch  # in pixels
    steps = xp.clip(xp.ceil(parallax), FEWEST_STEPS, MOST_STEPS).astype(np.int32)
    axes, pitches = jax.tree.map(lambda x: xp.asarray(x)[None], (optics.axes, (pitch, pitch * optics.tall)))
    depths = DepthMap(photo.nearness, 1 / scale, photo.nearest, photo.farthest, steps, photo.size)
    behind = values.assets.lens.pupil_depth if values.assets.lens else 0.0
    return Relief(
        vec(values.places([values.spec.camera.position]) - stacked(optics.axes.z) * behind), axes, pitches, depths
    )


def by_table(shapes: Iterable[schema.Shape]) -> list[list[schema.Shape]]:
    """Shapes that are in the order of their rows, cut into tables."""
    return [list(group) for _, group in groupby(shapes, lambda shape: (type(shape), moves(shape)))]


class Extent(NamedTuple):
    """The room that each of some bounded shapes takes."""

    center: Numbers
    half_size: Numbers  # along the world's axes
    radius: Numbers
    cross_section: Numbers  # roughly, from its broadest side


def extents(values: Values, shapes: Sequence[schema.Shape]) -> Extent:
    rows = {
        kind: [i for i, shape in enumerate(shapes) if type(shape) is kind] for kind in dict.fromkeys(map(type, shapes))
    }
    parts = [_extent(values, [shapes[i] for i in own]) for own in rows.values()]
    order = np.argsort(np.concatenate(list(rows.values())))
    return Extent(*(xp.concatenate(columns)[order] for columns in zip(*parts, strict=True)))


def _extent(values: Values, shapes: Sequence[Any]) -> Extent:
    """For shapes of one kind."""
    if isinstance(shapes[0], schema.Sphere):
        radius = values.column(sphere.radius for sphere in shapes)
        return Extent(values.places(s.center for s in shapes), radius[:, None] * np.ones(3), radius, np.pi * radius**2)
    if isinstance(shapes[0], schema.Quad):
        corner, u, v = corner_and_edges(values, shapes)
        return Extent(
            corner + (u + v) / 2, (abs(u) + abs(v)) / 2, xp.maximum(norm(u + v), norm(u - v)) / 2, norm(u) * norm(v)
        )
    if isinstance(shapes[0], schema.Box):
        center, half = values.column(box.center for box in shapes), values.column(box.size for box in shapes) / 2
        axes = rotated_axes(values.column(box.rotate for box in shapes))
    else:
        center, axes, half = values.placed(shapes)
    return Extent(
        center - values.origin, (abs(axes) * half[..., None]).sum(1), norm(half), 4 * xp.sort(half)[:, 1:].prod(1)
    )
