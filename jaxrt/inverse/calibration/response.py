"""The camera's tone curve, from light to codes: sRGB's, plus a polynomial."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from jaxrt.io.tone import TOE_SLOPE, from_srgb, to_srgb

TERMS = 6
_GRID = np.linspace(-0.25, 1.25, 3001)  # of sRGB values; noise and ringing reach past black and white


@dataclass(frozen=True)
class Response:
    """Pictures show no scale or zero of light, so the polynomial is held to 0 at a dark and a light code."""

    levels: np.ndarray  # the least code, the two that are held, and the most
    coefficients: np.ndarray

    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The light, the code and the terms, at each value of the grid."""
        least, dark, light, most = self.levels
        u = _GRID.clip(least, most)
        terms = chebyshev.chebvander(2 * (u - least) / (most - least) - 1, TERMS - 1).T * (u - dark) * (u - light)
        linear = np.where(_GRID < 0, _GRID / TOE_SLOPE, from_srgb(_GRID))
        return linear, _GRID + self.coefficients @ terms, terms

    def linear(self, codes: np.ndarray) -> np.ndarray:
        linear, coded, _ = self._tables()
        return np.interp(codes, np.maximum.accumulate(coded), linear)

    def coded(self, light: np.ndarray, with_terms: bool = False) -> tuple[np.ndarray, np.ndarray, Any]:
        """Also the derivatives, by the light and by each coefficient."""
        linear, coded, terms = (table.astype(np.float32) for table in self._tables())
        light = light.astype(np.float32)
        srgb = to_srgb(light)
        near = (
            ((srgb - np.float32(_GRID[0])) / np.float32(_GRID[1] - _GRID[0])).clip(0, len(_GRID) - 1).astype(np.int32)
        )
        slope = np.gradient(coded, linear).astype(np.float32)[near]
        return coded[near] + slope * (light - linear[near]), slope, terms[:, near] if with_terms else None
