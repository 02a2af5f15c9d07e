"""Reflection and refraction at a smooth boundary.

`eta` is the index beyond the boundary over the index on the side that `wo` points to.
"""

from jax import Array

from jaxrt.core.vector import Real, Vec, safe_sqrt


def fresnel(cosine: Real, eta: Real) -> tuple[Array, Array]:
    """The unpolarised reflectance, and the refracted ray's cosine (0 past the critical angle)."""
    g = safe_sqrt(eta * eta - 1 + cosine * cosine)
    s_top, s_bottom = cosine - g, cosine + g
    p_top, p_bottom = eta * eta * cosine - g, eta * eta * cosine + g
    reflectance = ((s_top * p_bottom) ** 2 + (p_top * s_bottom) ** 2) / (2 * (s_bottom * p_bottom) ** 2)
    return reflectance, g * (1 / eta)


def reflect(wo: Vec, normal: Vec) -> Vec:
    return normal * (2 * wo.dot(normal)) - wo


def refract(wo: Vec, normal: Vec, eta: Real, refracted_cosine: Real) -> Vec:
    return normal * (wo.dot(normal) * (1 / eta) - refracted_cosine) - wo * (1 / eta)
