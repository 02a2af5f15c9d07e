"""The wavefront loop: a fixed number of lanes, each tracing one path, kept full until a job is done.

A lane takes a run of one pixel's samples, and starts the next sample the moment a path ends. Every
few steps all lanes add their light to the film, and those that have finished take new runs.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrt.camera.camera import Aim, Launcher
from jaxrt.core.control import one_kernel, repeat
from jaxrt.core.fusion import fused
from jaxrt.core.record import filled, record, select
from jaxrt.core.vector import ZERO, Ray, Vec
from jaxrt.rendering.photon_pass import Photons
from jaxrt.sampling.sobol import Sampler, pixel_key
from jaxrt.scene.world import Colors, World
from jaxrt.transport.path import step
from jaxrt.transport.vertex import Path, differentiate

Count = Array | np.integer | int


@record
class Setup:
    world: World
    camera: Launcher
    recolor: Colors | None = None  # a change of `world.colors`: trace the derivative along it, not the light


@record
class Job:
    """A range of samples in each pixel of one tile.

    Pixels are numbered along the rows and dealt to the tiles in turn, so all tiles cost the same.
    """

    width: Count
    height: Count
    seed: Count
    tile: Count
    tiles: Count
    first_sample: Count
    samples: Count

    @property
    def pixels(self) -> Count:
        return (self.width * self.height - self.tile + self.tiles - 1) // self.tiles


@record
class _Run:
    slot: Array  # the pixel's place in the job
    aim: Aim
    key: Array
    end: Array  # one past the last sample


@record
class _Lane:
    path: Path  # one with no bounces yet is still to be launched
    sample: Array
    radiance: Vec
    tint: Vec | None  # the derivative of the path's throughput along `Setup.recolor`


@partial(jax.jit, static_argnames=("lanes", "slots"))
def trace(setup: Setup, lit_by: Photons | None, job: Job, lanes: int, slots: int) -> Array:
    """The sum of the job's samples for each of its pixels: (3, slots), padded with zeros."""
    run_length, steps = _pace(job, lanes)
    runs = job.pixels * ((job.samples + run_length - 1) // run_length)

    def take_run(number: Array) -> tuple[_Run, Array]:
        sweep, slot = lax.div(number, job.pixels), lax.rem(number, job.pixels)
        pixel = job.tile + slot * job.tiles
        y, x = lax.div(pixel, job.width), lax.rem(pixel, job.width)
        first = job.first_sample + sweep * run_length
        end = jnp.where(number < runs, jnp.minimum(first + run_length, job.first_sample + job.samples), first)
        centre = (x.astype(jnp.float32) - _middle(job.width), _middle(job.height) - y.astype(jnp.float32))
        return _Run(
            slot, jax.vmap(fused(setup.camera.aim))(centre), pixel_key(jnp.asarray(job.seed), pixel), end
        ), first

    advance = jax.vmap(fused(partial(_advance, setup, lit_by)))

    @one_kernel
    def refill_and_advance(run: _Run, lane: _Lane, taken: Array) -> tuple[_Run, _Lane, Array]:
        idle = lane.sample >= run.end
        queue = jnp.cumsum(idle, dtype=jnp.int32)
        run, sample = select(idle, take_run(taken + queue - 1), (run, lane.sample))
        lane = replace(lane, sample=sample, radiance=filled(ZERO, lanes))
        lane = repeat(steps, lambda _, lane: advance(run, lane), lane)
        return run, lane, jnp.minimum(taken + queue[-1], runs)

    def turn(state: tuple[_Run, _Lane, Array, Vec]) -> tuple[_Run, _Lane, Array, Vec]:
        (run, lane, taken), film = refill_and_advance(*state[:3]), state[3]
        film = jax.tree.map(lambda plane, light: _splat(plane, run.slot, light), film, lane.radiance)
        return run, lane, taken, film

    def unfinished(state: tuple[_Run, _Lane, Array, Vec]) -> Array:
        run, lane, taken, _ = state
        return (taken < runs) | (lane.sample < run.end).any()

    none, zero = jnp.int32(0), jnp.float32(0)
    path = Path.start(setup.world, Ray(ZERO, ZERO), 0.0)
    aim = jax.tree.map(jnp.zeros_like, jax.eval_shape(setup.camera.aim, (zero, zero)))
    run, lane = filled((_Run(none, aim, jnp.uint32(0), none), _Lane(path, none, ZERO, setup.recolor and ZERO)), lanes)
    *_, film = lax.while_loop(unfinished, turn, (run, lane, jnp.int32(0), filled(ZERO, slots)))
    return jnp.stack([film.x, film.y, film.z])


def _advance(setup: Setup, lit_by: Photons | None, run: _Run, lane: _Lane) -> _Lane:
    sampler, busy = Sampler(run.key, lane.sample), lane.sample < run.end
    launch = setup.camera.launch(run.aim, sampler)
    world, (photons, photon_slopes) = setup.world.at(launch.time), lit_by or (None, None)
    launched = Path.start(world, launch.ray, launch.weight, launch.tint)
    path, tint = select(lane.path.bounces == 0, (launched, lane.tint and ZERO), (lane.path, lane.tint))
    if setup.recolor and tint:

        def recolored(colors: tuple[Colors, Any], path: Path) -> tuple[Path, Array, Vec]:
            return step(world.with_colors(colors[0]), photons and replace(photons, flux=colors[1]), path, sampler)

        colors = world.colors, photons and photons.flux
        path, goes_on, _, radiance, tint = differentiate(recolored, colors, (setup.recolor, photon_slopes), path, tint)
    else:
        path, goes_on, radiance = step(world, photons, path, sampler)
    if setup.camera.blocks:
        goes_on &= path.gain != 0
    return _Lane(
        replace(path, bounces=jnp.where(busy & goes_on, path.bounces, 0)),
        jnp.where(busy & ~goes_on, lane.sample + 1, lane.sample),
        select(busy, lane.radiance + radiance, lane.radiance),
        tint,
    )


def _pace(job: Job, lanes: int) -> tuple[Array, Array]:
    """Samples in a run, and steps between visits to the film.

    Long runs leave lanes idle at the job's end; short ones, or many steps, leave them idle between
    runs; few steps spend the time on the film. These powers balance the three.
    """
    samples = jnp.float32(job.samples)
    longest = jnp.maximum((samples * job.pixels / lanes) ** (2 / 3) / 2.5, 1.0)
    run_length = jnp.maximum(jnp.ceil(samples / jnp.ceil(samples / longest)), 1.0)
    return run_length.astype(jnp.int32), jnp.sqrt(2 * run_length).astype(jnp.int32)


def _middle(size: Count) -> Array:
    return jnp.float32(size - 1) / 2


def _splat(plane: Array, slot: Array, light: Array) -> Array:
    return plane.at[slot].add(light, mode="promise_in_bounds", wrap_negative_indices=False)
