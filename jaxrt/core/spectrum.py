"""Just enough of the spectrum for dispersion in an RGB renderer. Wavelengths are in micrometres."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.vector import Vec

SHORTEST, LONGEST = 0.395, 0.685
_BANDS = ((0.615, 0.07), (0.54, 0.07), (0.455, 0.06))  # the centre and half-width of red, green and blue
_F, _D, _C = 0.4861, 0.5876, 0.6563  # the Fraunhofer lines that define the Abbe number


def wavelength(u: Array) -> Array:
    return SHORTEST + u * (LONGEST - SHORTEST)


def response(wavelength: Array) -> Vec:
    """A wavelength's colour. Each channel averages exactly 1, so white stays white."""

    def band(center: float, half_width: float) -> Array:
        bump = jnp.maximum(1 - ((wavelength - center) * (1 / half_width)) ** 2, 0.0) ** 2
        return bump * ((LONGEST - SHORTEST) / (16 / 15 * half_width))

    return Vec(*(band(*shape) for shape in _BANDS))


def index_change(wavelength: Array) -> Array:
    """The index less that at the d line, over n_F - n_C, by Cauchy's law."""
    return (1 / wavelength**2 - _D**-2) * (1 / (_F**-2 - _C**-2))
