"""What the pinhole rays meet first."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrt.camera.thin_lens import ThinLens
from jaxrt.core.vector import Pair
from jaxrt.geometry.aggregate import Aggregate


@jax.jit
def depth(geometry: Aggregate, lens: ThinLens, film: Pair) -> Array:
    """Along the axis, for each of an array of film points."""

    def one(film: Pair) -> Array:
        ray = lens.ray(film, (jnp.float32(0), jnp.float32(0)))
        return geometry.intersect(ray).distance * ray.direction.dot(lens.axes.z)

    return jax.vmap(one)(film)
