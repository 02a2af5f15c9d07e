"""From linear radiance to display values: a tone curve, then the sRGB encoding."""

from collections.abc import Callable

import numpy as np


def _aces(x: np.ndarray) -> np.ndarray:
    """Narkowicz's fit to the ACES film curve. It reaches white at 7.24."""
    x = np.minimum(x, 8)
    return x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14)


CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "aces": _aces,
    "reinhard": lambda x: 1 - 1 / (1 + x),
    "none": lambda x: x,
}


def to_display(linear: np.ndarray, curve: str) -> np.ndarray:
    """sRGB values from 0 to 1."""
    x = np.minimum(CURVES[curve](np.maximum(linear, 0)), 1)
    return np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
