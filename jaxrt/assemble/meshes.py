"""Mesh files become one set of arrays on the device, in the order of their BVHs' leaves."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrt.core.record import record, resident
from jaxrt.errors import Fault, InputError
from jaxrt.geometry.bvh import Bvh
from jaxrt.geometry.bvh_build import Tree, build_tree
from jaxrt.geometry.mesh import LEAF, Triangles
from jaxrt.io.meshes import Part, read_mesh
from jaxrt.io.reading import Coded
from jaxrt.sampling.lottery import deal
from jaxrt.scene.mesh_light import FaceTickets

TICKETS_PER_FACE, FEWEST_TICKETS, MOST_TICKETS = 4, 2**8, 2**20
FARTHEST = 1e15


class MeshUse(NamedTuple):
    file: str
    smooth: bool
    mapped: bool  # some texture needs its texture coordinates
    painted: bool  # with the file's own colours
    glows: bool


@record
class Meshes:
    """A row for each file; `center` is what was taken off its coordinates."""

    center: Any
    half_size: Any
    area: Any
    root: Any
    first_ticket: Any
    ticket_count: Any
    triangles: Triangles
    tickets: FaceTickets | None


@dataclass(frozen=True)
class Prepared:
    center: np.ndarray
    half_size: np.ndarray
    tree: Tree
    areas: np.ndarray
    attributes: Mapping[str, np.ndarray]  # by the names in `Triangles`, with a row for each face
    textures: list[Coded]  # `images` counts these from 1
    glows: bool


def prepare_mesh(use: MeshUse) -> Prepared:
    parts = read_mesh(Path(use.file), use.painted)
    with np.errstate(all="ignore"):
        sound = [abs(part.vertices).max(axis=1)[part.faces].max(axis=1) < FARTHEST for part in parts]
        used = [
            part.vertices[np.bincount(part.faces[ok].ravel(), minlength=len(part.vertices)) > 0]
            for part, ok in zip(parts, sound, strict=True)
        ]
        low, high = np.concatenate(used).min(0, initial=np.inf), np.concatenate(used).max(0, initial=-np.inf)
        center = (low + high) / 2
        corners = np.concatenate([(part.vertices - center).astype(np.float32)[part.faces] for part in parts])
        across = np.cross((corners[:, 1] - corners[:, 0]).astype(float), corners[:, 2] - corners[:, 0])
        areas = np.sqrt(np.einsum("fi,fi->f", across, across)) / 2
    kept = np.flatnonzero(np.concatenate(sound) & (areas > 0))
    if not kept.size:
        raise InputError(Fault("cannot read this mesh: none of its triangles has any area", file=use.file))

    def per_corner(name: str, absent: np.ndarray) -> np.ndarray:
        tables = [
            absent if getattr(p, name) is None else getattr(p, name)[:, : len(absent)].astype(np.float32)[p.faces]
            for p in parts
        ]
        return _joined(parts, tables, len(absent))[kept]

    attributes, textures = {"corners": corners[kept]}, {id(p.texture): p.texture for p in parts if p.texture}
    if use.smooth or any(part.normals is not None for part in parts):
        attributes["normals"] = _normals(per_corner("normals", np.zeros(3)), corners[kept], across[kept], use.smooth)
    if use.mapped or textures:
        attributes["uvs"] = per_corner("uvs", np.zeros(2))
    if use.painted:
        attributes["colors"] = np.clip(_joined(parts, [part.colors for part in parts], 3)[kept], 0, 1)
        numbers = {key: number for number, key in enumerate(textures, 1)}
        images = [numbers.get(id(part.texture), 0) for part in parts]
        attributes["images"] = np.repeat(images, [len(part.faces) for part in parts])[kept]
    a, b, c = np.ascontiguousarray(attributes["corners"].transpose(1, 2, 0))
    lows, highs = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    half_size = np.maximum(-lows.min(axis=1), highs.max(axis=1)).astype(float)
    return Prepared(
        center, half_size, build_tree(lows, highs, LEAF), areas[kept], attributes, list(textures.values()), use.glows
    )


def _joined(parts: list[Part], tables: list[np.ndarray], size: int) -> np.ndarray:
    shaped = [np.broadcast_to(table, (len(part.faces), 3, size)) for part, table in zip(parts, tables, strict=True)]
    return np.nan_to_num(np.concatenate(shaped, dtype=np.float32), posinf=0, neginf=0)


def _normals(given: np.ndarray, corners: np.ndarray, across: np.ndarray, smooth: bool) -> np.ndarray:
    """Unit normals at each corner: the file's; or else the face's own, or the mean around the vertex."""
    own = np.broadcast_to(_unit(across)[:, None], corners.shape)
    if smooth:
        places = np.ascontiguousarray(corners.reshape(-1, 3) + np.float32(0)).view("V12").ravel()  # + 0 turns -0 into 0
        vertex = np.unique(places, return_inverse=True)[1]
        after, before = (_unit(np.roll(corners, shift, axis=1) - corners) for shift in (1, -1))
        angles = np.arccos(np.clip(np.einsum("fci,fci->fc", after, before), -1, 1))
        sums = np.stack([np.bincount(vertex, (angles * own[..., axis]).ravel()) for axis in range(3)], axis=1)
        own = _unit(sums)[vertex].reshape(corners.shape)
    return np.where(given.any(axis=2, keepdims=True), _unit(given), own)


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=float))[..., None]
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def join_meshes(meshes: list[Prepared], first_image: int) -> Meshes:
    """Their textures are to lie in the atlas in this order, from row `first_image`."""

    def starts(sizes: Any) -> np.ndarray:
        return np.cumsum([0, *sizes])[:-1]

    roots, first_leaves = starts(len(m.tree.boxes) for m in meshes), starts(len(m.tree.leaves) for m in meshes)
    links = [
        m.tree.renumbered(root, leaf + np.arange(len(m.tree.leaves)))
        for m, root, leaf in zip(meshes, roots, first_leaves, strict=True)
    ]
    bvh = Bvh(*resident((np.concatenate([m.tree.boxes for m in meshes]), np.concatenate(links))))

    def table(name: str, shape: tuple[int, ...]) -> Any:
        """Zeros for a mesh that lacks it: a zero normal stands for the face's own."""
        if not any(name in m.attributes for m in meshes):
            return None
        return np.concatenate(
            [
                m.attributes[name][m.tree.leaves.ravel()]
                if name in m.attributes
                else np.zeros((m.tree.leaves.size, *shape), np.float32)
                for m in meshes
            ]
        )

    images = None
    if any(m.textures for m in meshes):
        own, shifts = table("images", ()), first_image - 1 + starts(len(m.textures) for m in meshes)
        images = np.where(own > 0, own + np.repeat(shifts, [m.tree.leaves.size for m in meshes]), 0).astype(np.int32)
    corners = table("corners", (3, 3)).reshape(-1, LEAF, 3, 3).transpose(0, 3, 2, 1)
    others = corners, table("normals", (3, 3)), table("uvs", (3, 2)), table("colors", (3, 3)), images

    lotteries = [_lottery(m, leaf * LEAF) for m, leaf in zip(meshes, first_leaves, strict=True)]
    counts, (face, rank, held) = [lottery.shape[1] for lottery in lotteries], np.concatenate(lotteries, axis=1)
    return Meshes(
        center=np.array([m.center for m in meshes]),
        half_size=np.array([m.half_size for m in meshes]),
        area=np.array([m.areas.sum() for m in meshes]),
        root=roots,
        first_ticket=starts(counts),
        ticket_count=np.array(counts),
        triangles=Triangles(bvh, *resident(jax.tree.map(np.ravel, others))),
        tickets=resident(FaceTickets(face, rank.astype(np.float32), held.astype(np.float32))) if face.size else None,
    )


def _lottery(mesh: Prepared, first_face: int) -> np.ndarray:
    """The rows of `FaceTickets`."""
    if not mesh.glows:
        return np.zeros((3, 0), np.int32)
    faces = np.sort(np.unique(mesh.tree.leaves, return_index=True)[1])  # less the repeats that fill leaves
    tickets = int(np.clip(TICKETS_PER_FACE * faces.size, FEWEST_TICKETS, MOST_TICKETS))
    held = np.maximum(deal(mesh.areas[mesh.tree.leaves.ravel()[faces]], tickets), 1)
    face, before, held = np.repeat([faces + first_face, np.cumsum(held) - held, held], held, axis=1)
    return np.array([face, np.arange(face.size) - before, held], np.int32)
