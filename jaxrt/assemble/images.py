"""Picture files become the texture atlas and the sky's panorama."""

import math
from collections.abc import Sequence

import numpy as np

from jaxrt.config.model import BRIGHTEST
from jaxrt.core.record import resident
from jaxrt.errors import Fault, InputError
from jaxrt.io.reading import Coded
from jaxrt.sampling.lottery import Raster
from jaxrt.scene.sky import Panorama
from jaxrt.scene.textures import Atlas

MOST_TEXELS = 2**28
MOST_SKY_SIDE = 2**15
FEWEST_TICKETS, MOST_TICKETS = 2**16, 2**22
SUN = 50  # a texel this many times the sky's mean is part of a sun


def build_atlas(images: Sequence[Coded]) -> Atlas:
    images = [Coded(np.ones((1, 1, 3))), *images]
    height, width = np.array([image.pixels.shape[:2] for image in images], np.int32).T
    sizes = (height + 2).astype(int) * (width + 2)
    if sizes.sum() > MOST_TEXELS:
        raise InputError(Fault(f"the textures have {sizes.sum():,} texels in all, over the limit of {MOST_TEXELS:,}"))
    texels, starts = np.empty((sizes.sum(), 3), np.float32), np.cumsum(sizes) - sizes
    for image, start, size in zip(images, starts, sizes, strict=True):
        texels[start : start + size] = np.pad(image.linear().clip(0, 1), [(1, 1), (1, 1), (0, 0)], "wrap").reshape(
            -1, 3
        )
    return Atlas(*resident((texels.ravel(), starts.astype(np.int32), width, height)))


def build_panorama(image: Coded) -> tuple[Panorama, float]:
    """Also the share of its light that comes from suns."""
    colors = image.linear().clip(0, BRIGHTEST)
    height, width, _ = colors.shape
    if max(height, width) > MOST_SKY_SIDE:
        raise InputError(Fault(f"a sky has at most {MOST_SKY_SIDE:,} pixels a side"))
    brightness = (colors[..., 0] + colors[..., 1] + colors[..., 2]) / 3
    share = (-np.diff(np.cos(np.linspace(0, math.pi, height + 1)))[:, None] / (2 * width)).astype(np.float32)
    mean = float((brightness * share).sum(dtype=float))
    # The BSDF's samples find the dim parts well, so the lottery covers only the excess (Karlík et al., 2019).
    weights = np.maximum(brightness - np.float32(0.8 * mean), 0) * share
    covered = float(weights.sum(dtype=float))

    tickets = int(np.clip(1 << (height * width // 4).bit_length(), FEWEST_TICKETS, MOST_TICKETS))
    raster, held = Raster.of(weights if covered else weights + share, tickets, bands=32)
    density = held[..., None] * (height * width / tickets)
    texels = np.concatenate([colors, density], axis=2, dtype=np.float32)
    texels = np.pad(np.pad(texels, [(0, 0), (1, 1), (0, 0)], "wrap"), [(1, 1), (0, 0), (0, 0)], "edge")
    sunlight = float((brightness * share).sum(where=brightness > SUN * mean, dtype=float))
    return Panorama(resident(texels.ravel()), raster, math.pi * covered), sunlight / (mean or 1)
