"""What the pinhole rays meet first."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrt.camera.camera import Camera
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.core.control import on_cpu, one_kernel
from jaxrt.core.fusion import fused
from jaxrt.core.record import record, select
from jaxrt.core.vector import ZERO, Pair, Ray, Vec
from jaxrt.geometry.aggregate import Aggregate
from jaxrt.rendering.devices import lane_budget
from jaxrt.rendering.plan import CPU_LANES
from jaxrt.scene.world import World


@record
class FirstHit:
    depth: Array
    distance: Array
    normal: Vec
    albedo: Vec
    shape: Array  # its row, or -1
    coc: Array


@jax.jit
def first_hits(world: World, camera: Camera, pixels: Pair) -> FirstHit:
    """For flat arrays of places in the picture."""

    def one(pixel: Pair) -> FirstHit:
        (launch, field), lens = camera.pinhole(pixel), camera.lens
        ray, seen = launch.ray, (jnp.float32(jnp.inf), ZERO, ZERO, jnp.int32(-1))
        if objects := world.at(launch.time).objects:
            hit = objects.geometry.intersect(ray)
            material, surface = objects.shade(hit)
            albedo = select(objects.materials.scatters(material) | objects.is_photo(hit), surface.color, ZERO)
            seen = select(hit.found & (launch.weight > 0), (hit.distance, hit.shading_normal, albedo, hit.shape), seen)
        position, forward = camera.position, camera.axes.z
        if camera.motion and launch.time is not None:
            pose = camera.motion.at(launch.time)
            position, forward = pose.place(position), pose.turn(forward)
        depth = (ray.origin - position).dot(forward) + seen[0] * ray.direction.dot(forward)
        vergence = lens.vergence_at(field) if isinstance(lens, ThinLens) else lens.vergence
        return FirstHit(depth, *seen, 2 * lens.radius * abs(1 / depth - vergence) / lens.pitch)

    return _in_batches(one, pixels)


@jax.jit
def distances(geometry: Aggregate, rays: Ray) -> Array:
    return _in_batches(lambda ray: geometry.intersect(ray).distance, rays)


def _in_batches(function: Callable[[Any], Any], arguments: Any) -> Any:
    count = jax.tree.leaves(arguments)[0].size
    lanes = min(count, CPU_LANES if on_cpu() else lane_budget())
    batches = jax.tree.map(lambda x: jnp.pad(x, (0, -count % lanes), "edge").reshape(-1, lanes), arguments)
    results = lax.map(one_kernel(jax.vmap(fused(function))), batches)
    return jax.tree.map(lambda x: x.ravel()[:count], results)
