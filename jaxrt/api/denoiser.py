"""The denoiser: an edge-avoiding à-trous filter, steered by variance (Dammertz et al., 2010; Schied et al., 2017).

Each level averages a pixel with eight neighbours, as far as they differ from it by no more than noise explains, and
have its albedo and normal. Opposite neighbours are also judged by their mean, which lets it smooth along an edge and
across a slope. As the variance falls so do the weights, which leaves the plain picture.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrt.core.programs import program
from jaxrt.core.record import record
from jaxrt.core.vector import ZERO, Real, Vec
from jaxrt.integrators.guides import Guides

DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
REACH = 4  # the longest stride
DARKEST = 0.02  # added to an albedo that is divided by
NOTICEABLE = 0.15  # the share of the light around a pixel whose loss is half made good
OUTSIDE = 1e4  # the normal beyond the picture's edge, which is like no other


class Level(NamedTuple):
    stride: Any
    demodulation: Any  # how far it filters the colour over the albedo, which keeps textures, and not the colour
    spread: Any  # the share of a pixel's variance that is taken from those around it
    diagonal: Any  # a diagonal neighbour's weight, over another's


class Tolerance(NamedTuple):
    """The squared differences at which a neighbour's weight falls by e."""

    weight: Any  # where there is no difference
    own_noise: Any  # in colour, for each unit of the pixel's variance
    other_noise: Any  # and of the neighbour's
    albedo: Any
    albedo_noise: Any  # more, for each unit of the albedos' variance
    normal: Any
    normal_noise: Any


# Each level, with its tolerances for one neighbour and for the mean of two opposite ones. They were fitted to the
# relative squared error of five scenes at 16 samples.
LEVELS = (
    (
        Level(1, 0.92, 0.11, 0.014),
        Tolerance(0.95, 20, 0.62, 0.63, 1.9, 0.088, 3.1),
        Tolerance(0.26, 270, 0.25, 0.021, 11, 0.48, 4.8),
    ),
    (
        Level(2, 0.6, 0.99, 0.007),
        Tolerance(0.29, 19, 0.072, 0.00011, 4, 0.034, 0.54),
        Tolerance(0.35, 4.8, 2.2, 0.00011, 0.011, 0.0012, 0.011),
    ),
    (
        Level(4, 0.94, 0.07, 0.0069),
        Tolerance(0.18, 5.8, 8.8, 0.00011, 2.2, 0.039, 2.1),
        Tolerance(0.59, 3, 6.1, 0.00011, 0.017, 0.0012, 0.012),
    ),
    (
        Level(1, 0.03, 0.42, 0.22),
        Tolerance(0.088, 47, 0.033, 0.00028, 0.73, 1, 0.44),
        Tolerance(0.44, 87, 1.7, 0.00011, 0.68, 0.0072, 0.013),
    ),
    (
        Level(2, 0.56, 0.06, 1.6),
        Tolerance(0.12, 9.4, 0.033, 0.00013, 0.97, 0.014, 0.36),
        Tolerance(0.22, 12, 0.12, 0.00024, 0.35, 0.0087, 0.012),
    ),
    (
        Level(1, 0.31, 0.01, 4.4),
        Tolerance(0.39, 0.99, 0.033, 0.00067, 4.7, 0.0032, 1),
        Tolerance(0.087, 8.2, 0.033, 0.00011, 4.2, 0.0025, 1.3),
    ),
)


@record
class _Pixels:
    color: Vec
    variance: Array  # summed over the channels, as are the guides'
    albedo: Vec
    albedo_variance: Array
    normal: Vec
    normal_variance: Array


@program()
def denoise(film: Array) -> Array:
    """The picture, from the film of `GuidedPaths`."""
    levels = jax.tree.map(lambda *column: np.array(column, np.float32), *LEVELS)
    guides = Guides.of(film)
    guides = replace(guides, color=guides.color - guides.lamps)
    padded, _ = lax.scan(lambda pixels, level: (_filter(pixels, *level), None), _pad(_pixels(guides)), levels)
    image = (_restored(_shift(padded.color, 0, 0), guides.color) + guides.lamps).stacked()
    return jnp.where(jnp.isfinite(image), image, film[..., :3])  # light so bright that its square overflows


def _pixels(guides: Guides) -> _Pixels:
    def variance(mean: Vec, square: Real, of_one: Real = 0.0) -> Array:
        """Of the mean of independent samples."""
        spread = jnp.maximum(square - mean.dot(mean), 0)
        return jnp.where(guides.first < 1, spread * guides.first / (1 - guides.first), of_one)

    square = guides.color_squared.sum()
    independent = variance(guides.color, square, of_one=square)  # a lone sample may be wrong by its whole size
    # The samples are better spread than independent ones. The half pictures tell by how much, but only over an area.
    difference = guides.color_signed - guides.color * guides.sign
    found, expected = local_sum(difference.dot(difference)), local_sum(independent * (1 - guides.sign**2))
    gain = jnp.where((found < expected) & (guides.sign < 1), found / expected, 1.0)
    albedo = jax.tree.map(lambda plane: jnp.maximum(plane, 0), guides.albedo)  # one wavelength's colour can be negative
    return _Pixels(
        guides.color,
        independent * gain,
        albedo,
        variance(guides.albedo, guides.albedo_squared),
        guides.normal,
        variance(guides.normal, guides.normal_squared),
    )


def _restored(filtered: Vec, plain: Vec) -> Vec:
    """The filter dims rare bright samples. Where they are much of the light, as in bokeh, spread theirs back."""

    def blur(_: Array, planes: Any) -> Any:
        return jax.tree.map(lambda plane: local_sum(plane) / 25, planes)

    lost, level = lax.fori_loop(0, 3, blur, (plain - filtered, filtered.sum()))
    lost = jax.tree.map(lambda plane: jnp.maximum(plane, 0), lost)
    return filtered + lost * jnp.where(lost.sum() > 0, 1 / (1 + (NOTICEABLE * level / lost.sum()) ** 2), 0)


def local_sum(image: Any) -> Array:
    """Over the 5 × 5 pixels around each."""
    for axis in (0, 1):
        padded = jnp.pad(image, [(2, 2) if own == axis else (0, 0) for own in range(image.ndim)])
        image = sum(lax.slice_in_dim(padded, start, start + image.shape[axis], axis=axis) for start in range(5))
    return image  # type: ignore


def _filter(padded: _Pixels, level: Level, single: Tolerance, pair: Tolerance) -> _Pixels:
    divisor = jax.tree.map(lambda albedo: 0.5 + DARKEST + level.demodulation * (albedo - 0.5), padded.albedo)
    variance = padded.variance / divisor.dot(divisor)
    color, divisor = jax.tree.map(jnp.divide, padded.color, divisor), _shift(divisor, 0, 0)
    around = sum(_shift(variance, y, x) * (2.0 ** -(2 + abs(y) + abs(x))) for y in (-1, 0, 1) for x in (-1, 0, 1))
    smooth = jnp.pad(level.spread * around + (1 - level.spread) * _shift(variance, 0, 0), REACH)
    judged = _Pixels(color, smooth, padded.albedo, padded.albedo_variance, padded.normal, padded.normal_variance)

    own, own_variance = _shift((judged, variance), 0, 0)
    total, weights, squares = (own.color, own.albedo, own.normal), 1.0, own_variance
    for y, x in DIRECTIONS:
        sides = [_shift((judged, variance), y * stride, x * stride) for stride in (level.stride, -level.stride)]
        shared = _weight(own, jax.tree.map(lambda a, b: (a + b) / 2, sides[0][0], sides[1][0]), pair)
        for other, other_variance in sides:
            weight = (shared + _weight(own, other, single)) * (level.diagonal if x and y else 1.0)
            total = tuple(a + b * weight for a, b in zip(total, (other.color, other.albedo, other.normal), strict=True))
            weights, squares = weights + weight, squares + weight * weight * other_variance

    share = 1 / weights
    color, albedo, normal = (part * share for part in total)
    # A guide that was divided by must stay as it was, for the colour has its noise.
    albedo, normal = jax.tree.map(
        lambda new, old: new + level.demodulation * (old - new), (albedo, normal), (own.albedo, own.normal)
    )
    variance = squares * share * share * divisor.dot(divisor)
    return _pad(_Pixels(color * divisor, variance, albedo, own.albedo_variance, normal, own.normal_variance))


def _weight(own: _Pixels, other: _Pixels, tolerance: Tolerance) -> Array:
    color, albedo, normal = own.color - other.color, own.albedo - other.albedo, own.normal - other.normal
    albedo_noise, normal_noise = (
        own.albedo_variance + other.albedo_variance,
        own.normal_variance + other.normal_variance,
    )
    distance = (
        color.dot(color) / (tolerance.own_noise * own.variance + tolerance.other_noise * other.variance)
        + albedo.dot(albedo) / (tolerance.albedo + tolerance.albedo_noise * albedo_noise)
        + normal.dot(normal) / (tolerance.normal + tolerance.normal_noise * normal_noise)
    )
    return tolerance.weight * jnp.exp(-jnp.where(distance < 100, distance, 100))  # with no noise it may be 0 / 0


def _pad(pixels: _Pixels) -> _Pixels:
    beyond = _Pixels(ZERO, 0.0, ZERO, 0.0, Vec(OUTSIDE, 0.0, 0.0), 0.0)  # type: ignore
    return jax.tree.map(lambda plane, value: lax.pad(plane, np.float32(value), [(REACH, REACH, 0)] * 2), pixels, beyond)


def _shift(padded: Any, y: Any, x: Any) -> Any:
    """Each pixel's neighbour at this offset, without the padding."""
    start = jnp.int32(REACH + y), jnp.int32(REACH + x)
    return jax.tree.map(lambda plane: lax.dynamic_slice(plane, start, [n - 2 * REACH for n in plane.shape]), padded)
