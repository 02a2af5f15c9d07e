"""The changes since 0.2.0 that give some scene another picture, and not just other noise.

Stored work is good only if the same revisions bear on it. Add a row for each such change, with as narrow a test as is
sure to catch every scene that it touches, and never edit or remove one. tests/test_revisions.py notices most omissions.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from jaxrt.bsdfs.bsdf import Lobe
from jaxrt.scene.layout import layout_of
from jaxrt.scene.scene import Scene


class Revision(NamedTuple):
    name: str
    bears_on: Callable[[Scene], Any]
    layers: tuple[str, ...] = ()  # if it changes just these, and not the picture


def _reads_a_mesh(scene: Scene) -> bool:
    files = (str(getattr(shape, "file", "")).lower() for shape in scene.spec.objects.values())
    return any(file.endswith((".gltf", ".glb", ".obj", ".ply")) for file in files)


def _has_other_glass(scene: Scene) -> bool:
    """Several bodies, a sheet, or a rough body that matches the air."""
    layout = layout_of(scene.description)
    matched = abs(scene.inputs.rows(layout.materials).get("ior", 1.5) - 1) < 0.002
    plain = layout.has(Lobe.MEDIUM) & ~(matched & layout.has(Lobe.GLOSSY))
    return bool(scene.parts["media"] or (layout.has(Lobe.TRANSMISSION) & ~plain).any())


def _has_smooth_meshes(scene: Scene) -> bool:
    return bool((meshes := scene.parts["meshes"]) and meshes.triangles.normals is not None)


def _is_far_flung(scene: Scene) -> bool:
    """Its camera is very far off, or its origin is not at its smallest shape."""
    if (bounded := layout_of(scene.description).bounded).any():
        bounds = scene.parts["bounds"]
        smallest = np.where(bounded & (bounds.radius > 0), bounds.half_size.max(), np.inf).argmin()
        if bounds.center.length()[smallest] > 1e-6 * bounds.radius[smallest]:
            return True
    return scene.parts["telephoto"].needed


REVISIONS = (
    Revision("layers follow auto_exposure", lambda scene: scene.spec.camera.auto_exposure, ("variance", "caustics")),
    Revision("mesh files are read in full", _reads_a_mesh),
    Revision("glass nests, and is thin on a quad", _has_other_glass),
    Revision("smooth meshes have no shadow terminator", _has_smooth_meshes),
    Revision("far things keep their precision", _is_far_flung),
    Revision("shadow rays cross glass, and photons cross seams", lambda scene: scene.parts["caustics"]),
    Revision(
        "faces that lie back to back show the side turned to the ray",
        lambda scene: (meshes := scene.parts["meshes"]) and meshes.twins,
    ),
    Revision("variance comes from two renders", lambda _: True, ("variance",)),
    Revision("rays meet a depth map's tiles exactly", lambda scene: scene.description.photo),
    Revision(
        "a lens table's pupil holds every colour",
        lambda scene: scene.camera.spectral and np.any(scene.inputs.array("camera.lens.abbe_numbers")),
    ),
)


def revisions_for(scene: Scene, layers: Collection[str] = ()) -> list[str]:
    """The names of those that bear on the scene's picture, or on these layers of it."""
    return [r.name for r in REVISIONS if (not r.layers or set(r.layers) & set(layers)) and r.bears_on(scene)]
