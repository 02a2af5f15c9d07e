"""The material table."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from jaxrt.assemble.values import Numbers, Values, vec, xp
from jaxrt.config import schema
from jaxrt.scene import bsdfs
from jaxrt.scene.materials import Materials
from jaxrt.scene.microfacet import LEAST_ALPHA
from jaxrt.scene.textures import Checker

_BSDFS = {"metal": bsdfs.Metal, "glass": bsdfs.Glass, "plastic": bsdfs.Plastic}


def build_materials(
    values: Values, used: Sequence[schema.Material], casters: Sequence[schema.Material]
) -> tuple[Materials, np.ndarray]:
    """The table, and the row of each of `used`. Photons are aimed at `casters`."""

    def kind(material: schema.Material) -> bsdfs.BSDF | None:
        if isinstance(material, schema.Emissive):
            return None
        if isinstance(material, schema.Diffuse):
            return bsdfs.Diffuse()
        return _BSDFS[material.type](rough=values.is_rough(material.roughness))

    rows = sorted({id(material): material for material in used}.values(), key=lambda m: (not kind(m), repr(kind(m))))
    spans, start = {}, 0
    for bsdf, group in groupby(rows, kind):
        spans[bsdf] = range(start, start := start + len(list(group)))
    emissive = spans.pop(None, range(start, start))

    colors: list[Any] = [m.radiance if isinstance(m, schema.Emissive) else m.color for m in rows]
    ior = values.column((getattr(m, "ior", None) for m in rows), absent=1.5)
    scale, tiling = (
        values.column((color.scale if isinstance(color, kind) else None for color in colors), absent, shape=(2,))
        for kind, absent in ((schema.Checker, 0.0), (schema.ImageTexture, 1.0))
    )
    images = {file: row for row, file in enumerate(values.assets.images, 1)}
    odd = values.column((getattr(color, "odd", None) for color in colors), shape=(3,))
    cast = set(map(id, casters))
    table = Materials(
        color=vec(values.column(getattr(color, "even", getattr(color, "tint", color)) for color in colors)),
        alpha=xp.maximum(values.column(getattr(m, "roughness", None) for m in rows) ** 2, LEAST_ALPHA),
        ior=xp.where(abs(ior - 1) < 1e-4, 1 + 1e-4, ior),  # at exactly 1, refraction has no half vector
        mean_transmittance=_mean_transmittance(xp.maximum(ior, 1.0)),
        two_sided=xp.asarray([float(getattr(m, "two_sided", False)) for m in rows]),
        dispersion=(ior - 1) / values.column((getattr(m, "abbe", None) for m in rows), absent=np.inf),
        sharp=xp.asarray(
            [float(m.type != "plastic" and id(m) in cast and getattr(kind(m), "rough", False)) for m in rows]
        ),
        checker=Checker(vec(odd), scale[:, 0], scale[:, 1]),
        image=xp.asarray(
            [-1 if isinstance(c, schema.MeshColors) else images.get(getattr(c, "file", ""), 0) for c in colors]
        ),
        tiling=(tiling[:, 0], tiling[:, 1]),
        checkered=tuple(i for i, color in enumerate(colors) if isinstance(color, schema.Checker)),
        dispersive=any(getattr(m, "abbe", None) for m in rows),
        kinds=tuple(spans.items()),
        emissive=emissive,
    )
    row_of = {id(material): i for i, material in enumerate(rows)}
    return table, np.array([row_of[id(material)] for material in used])


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def _mean_transmittance(ior: Numbers) -> Numbers:
    """Fresnel transmittance, averaged over the hemisphere with the cosine as weight."""
    cosine, square = (_NODES + 1) / 2, ior[:, None] ** 2
    g = (square - 1 + cosine**2) ** 0.5
    transmittance = 2 * cosine * g * (1 / (cosine + g) ** 2 + square / (square * cosine + g) ** 2)
    return (transmittance * cosine * _WEIGHTS).sum(1)
