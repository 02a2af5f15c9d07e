"""Whether a model's own faces shut the sky out from a point, as a room's or a painted dome's do."""

from collections.abc import Collection

import numpy as np

from jaxrt.io.gltf.model import Model

RAYS = 64
PIECE = 2**12  # triangles at a time


def distance_to_walls(model: Model, opaque: Collection[int | None], point: np.ndarray) -> float | None:
    """The median, over all directions, to a face of one of these materials; None if any direction is open."""
    heights, turns = (np.arange(RAYS) + 0.5) * 2 / RAYS - 1, np.arange(RAYS) * np.pi * (3 - 5**0.5) + 1
    rays = np.array([np.sqrt(1 - heights**2) * np.cos(turns), heights, np.sqrt(1 - heights**2) * np.sin(turns)])
    placed = [
        (primitive.attributes["POSITION"] @ matrix[:3, :3].T + (matrix[:3, 3] - point), primitive.faces)
        for node in model.instances
        for primitive in model.meshes[node.mesh]
        if primitive.material in opaque and len(primitive.faces)
        for matrix in node.matrices
    ]
    nearest = np.full(RAYS, np.inf)
    if not np.any([[own.min(axis=0) < 0, own.max(axis=0) > 0] for own, _ in placed], axis=0).all():
        return None
    for vertices, faces in placed:
        for start in range(0, len(faces), PIECE):
            nearest = np.minimum(nearest, _nearest(vertices[faces[start : start + PIECE].T], rays))
    return float(np.median(nearest)) if np.isfinite(nearest).all() else None


def _nearest(corners: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """A ray from the origin meets a triangle if it passes all three edges on the side that the triangle is on."""
    sides = np.cross(corners, np.roll(corners, -1, axis=0))
    volume = np.vecdot(sides[0], corners[2])[:, None]
    passes = sides * np.sign(volume) @ rays
    return np.where(passes.min(axis=0) > 0, abs(volume) / passes.sum(axis=0), np.inf).min(axis=0)
