"""Photon mapping against closed forms, and against the path tracer where that can find the light."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import (
    UNIT_SKY,
    assert_matches_differences,
    box,
    diffuse,
    emissive,
    floor,
    furnace,
    layers,
    picture,
    quad,
    scene,
    sphere,
)
from scipy.ndimage import maximum_filter, minimum_filter

import jaxrt
from jaxrt.core import spectrum

GLASS, MIRROR, DARK = {"type": "glass"}, {"type": "metal", "color": 1}, 1e-3
SHINY = MIRROR | {"roughness": 0.01}  # no connection goes by it, so its light is all photons
BELOW_THE_SLAB = {"position": [0, 0.5, 0], "look_at": [0, 0, 0], "vfov": 60}


def sun(direction, irradiance=1):
    return {"sun": {"type": "directional", "direction": direction, "irradiance": irradiance}}


def on_floor(objects, lights, camera=BELOW_THE_SLAB, samples=128, **changes):
    """Irradiance, on a floor so dark that it lights nothing else."""
    lit = scene([floor(diffuse(DARK)), *objects], camera, size=(32, 32), lights=lights, caustics="auto")
    return picture(lit.replace(changes), samples) * np.pi / DARK


@pytest.mark.parametrize(
    "changes", [{}, {"render.photon_kernel": "cone", "render.photon_radius": 0.03}], ids=["defaults", "set"]
)
def test_a_slab_passes_its_fresnel_share(changes):
    image = on_floor([box([0, 1, 0], [1, 0.1, 1], GLASS)], sun([0, -1, 0]), samples=1024, **changes)
    assert image.mean() == pytest.approx(0.96 / 1.04, rel=3e-3)
    assert image.std() < 0.1


def test_max_bounces_limits_the_whole_path():
    """Two refractions and the floor; then, two inner reflections more."""
    for bounces, expected in ((2, 0), (3, 0.64), (4, 0.64), (5, 0.64 * 1.04)):
        slab = box([0, 1, 0], [1, 0.1, 1], GLASS | {"ior": (1 + 0.2**0.5) / (1 - 0.2**0.5)})
        assert on_floor([slab], sun([0, -1, 0]), **{"render.max_bounces": bounces}).mean() == pytest.approx(
            expected, rel=0.01
        )


@pytest.mark.parametrize(
    "mirror",
    [
        quad([1, 0, -1], [0, 0, 2], [0, 2, 0], MIRROR),
        {"type": "plane", "point": [0, 0, -1], "normal": [0, 0, 1], "material": MIRROR},
    ],
    ids=["quad", "plane"],
)
def test_a_mirrored_beam_lands_with_one_cosine(mirror):
    """At 60°, the beam gives 0.5 directly, and 0.5 more by way of the mirror."""
    direction = [3**0.5, -1, 0] if mirror["type"] == "quad" else [0, -1, -(3**0.5)]
    assert on_floor([mirror], sun(direction), samples=512).mean() - 0.5 == pytest.approx(0.5, rel=0.02)


def test_plastic_mirrors_its_fresnel_share():
    coat = quad([1, 0, -1], [0, 0, 2], [0, 4, 0], {"type": "plastic", "color": 0})
    assert on_floor([coat], sun([1, -(3**0.5), 0], 1), samples=256).mean() / (3**0.5 / 2) - 1 == pytest.approx(
        0.08919, rel=0.03
    )


@pytest.mark.parametrize("caustics", ["on", "off"])
def test_glass_over_a_white_floor_vanishes_under_a_unit_sky(caustics):
    objects = [floor(diffuse(1)), sphere([0, 0.8, 0], 0.6, GLASS)]
    image = picture(scene(objects, {"position": [0, 3, 3]}, bounces=60, environment=UNIT_SKY, caustics=caustics), 1024)
    assert image.mean() == pytest.approx(1, abs=2e-3)
    np.testing.assert_allclose(image, 1, atol=0.05)


def test_a_thin_sheet_stays_dark_underneath():
    objects = [quad([-9, 0, 9], [18, 0, 0], [0, 0, -18], diffuse(1)), sphere([0, 1, 0], 0.6, GLASS)]
    above = scene(objects, {"position": [0, 2, 3]}, lights=sun([0, -1, 0]), caustics="auto")
    for sheet in (objects[0], box([0, 0, 0], [18, 1e-4, 18], diffuse(1))):
        lit = above.replace({"objects.o0": sheet, "render.photon_radius": 0.1})
        assert picture(lit).max() > 1
        assert picture(lit.replace({"camera.position": [0, -2, 3]})).max() == 0


def test_photons_cross_seams_and_keep_their_density_at_edges_but_pass_no_wall():
    """A far, wide mirror lights two tiles, a narrow strip, and a lidded box that stands across the seam."""
    tiles = [quad([x, 0, 0.2], [0.2, 0, 0], [0, 0, -0.4], diffuse(DARK)) for x in (-0.2, 0)]
    strip, room = quad([0.23, 0, 0.2], [0.04, 0, 0], [0, 0, -0.4], diffuse(DARK)), box([0, 0, 0], 0.1, diffuse(DARK))
    mirror = quad([-30, 9, -30], [60, 0, 0], [0, 0, 60], SHINY)
    lamp = {"lamp": {"type": "spot", "position": [0, 8, 0], "direction": [0, 1, 0], "intensity": 100, "angle": 80}}
    lit = scene([*tiles, strip, room, mirror], BELOW_THE_SLAB, (32, 32), 2, lights=lamp, caustics="auto")
    image, covered = picture(lit, 1024)[..., 0] * np.pi / DARK, layers(lit, "object_id")
    whole = (covered >= 0) & minimum_filter(covered >= 0, 3) | (covered == 2) & (np.arange(32) == 29) & (image > 0.5)
    np.testing.assert_allclose(image[whole], 1, atol=0.2)
    for part in (whole & (covered == 2), whole & (np.arange(32) // 2 == 8), whole & maximum_filter(covered == 3, 5)):
        assert image[part].mean() == pytest.approx(1, abs=0.05)
    assert picture(lit.replace({"camera.position": [0, 0.04, 0], "camera.vfov": 120})).max() == 0


def test_lights_that_cannot_reach_the_mirror_take_few_photons():
    key = {"key": {"type": "point", "position": [0, 5, 0], "intensity": 25}}
    buried = {f"b{i}": {"type": "point", "position": [i / 25 - 1, -1, 0], "intensity": 25} for i in range(50)}
    room = scene([floor(diffuse(1)), quad([0.4, 0, -1], [0, 0, 2], [0, 3, 0], SHINY)], BELOW_THE_SLAB, (32, 32), 2)
    room = room.replace({"render.caustics": "auto", "render.samples": 32})
    alone, among = (layers(room.replace({"lights": lights}), "caustics") for lights in (key, key | buried))
    assert among.mean() == pytest.approx(alone.mean(), rel=0.01)
    assert among.std() < 2 * alone.std()


ROOM = scene(
    [
        quad([-3, 0, 3], [6, 0, 0], [0, 0, -6], diffuse(0.7)),
        sphere([-0.5, 0.7, 0], 0.5, GLASS | {"color": [1, 0.8, 0.5]}),
        quad([1, 0, -1], [0.3, 0, 2], [0, 1.2, 0], MIRROR | {"roughness": 0.2}),
        sphere([0.5, 0.3, 0.6], 0.3, {"type": "metal", "color": 0.8, "roughness": 0.6}),
        sphere([-1.2, 2.5, 0], 0.6, emissive(6)),
        quad([-2, 0.3, -1], [0, 1, 0], [0, 0, 1], emissive(3, two_sided=True)),
        box([0, 1.8, -1.2], [0.8, 0.3, 0.4], emissive(4), rotate=[30, 20, 0]),
    ],
    {"position": [0, 2.5, 3.5], "vfov": 35},
    size=(48, 48),
    bounces=5,
    environment={"type": "gradient", "bottom": 0, "top": 0.3},
)


@pytest.mark.parametrize("photon_map", ["caustic", "global"])
def test_photons_and_paths_agree_for_every_kind_of_lamp(photon_map):
    fine = {"render.photons": 32768, "render.photon_radius": 0.015}  # pixels this large would blur the edges
    mapped = ROOM.replace({"render.caustics": "on", "render.photon_map": photon_map, "render.samples": 16} | fine)
    photons, paths = (picture(room, 1024).reshape(4, 12, 4, 12, 3).mean((1, 3)) for room in (mapped, ROOM))
    assert layers(mapped, "caustics").mean() > 0.03 * paths.mean()  # enough to matter at these tolerances
    assert photons.mean() == pytest.approx(paths.mean(), rel=5e-3)
    np.testing.assert_allclose(photons, paths, rtol=0.025, atol=1e-3)


@pytest.mark.parametrize("angle", [3, 60])
def test_a_spot_light_sends_its_whole_flux_through_a_window(angle):
    spot = {"spot": {"type": "spot", "position": [0, 3, 0], "direction": [0, -1, 0], "intensity": 9, "angle": angle}}
    clear = box([0, 1, 0], [1, 0.01, 1], GLASS | {"ior": 1})
    assert on_floor([clear], spot, samples=1024).mean() == pytest.approx(on_floor([], spot).mean(), rel=0.01)


def test_a_lamp_inside_glass_lights_the_floor():
    bulb = {"bulb": {"type": "point", "position": [0, 3, 0], "intensity": 9}}
    image = on_floor([sphere([0, 3, 0], 0.2, GLASS)], bulb, samples=1024)
    assert image.mean() == pytest.approx(on_floor([], bulb).mean(), rel=0.02)


def test_a_hot_spot_lights_the_ceiling_without_fireflies():
    """A narrow beam through the middle of a ball. The spot is then a small matte lamp, 2 below the ceiling."""
    beam = {"type": "spot", "position": [1, 1, 0], "direction": [-1, -1, 0], "intensity": 1e4, "angle": 0.5}
    ceiling = quad([-1, 2, -1], [2, 0, 0], [0, 0, 2], diffuse(1))
    objects = [floor(diffuse(1)), ceiling, sphere([0.8, 0.8, 0], 0.05, GLASS)]
    camera = {"position": [0, 1, 0], "look_at": [0, 2, 0], "vfov": 5}
    lit = scene(objects, camera, size=(48, 48), bounces=4, lights={"beam": beam | {"softness": 0}}, caustics="auto")
    image = picture(lit, 2048)
    flux = 0.96**2 * 1e4 * 2 * np.pi * (1 - np.cos(np.radians(0.5)))
    assert image.mean() == pytest.approx(flux / (np.pi * 2) ** 2, rel=0.03)
    assert image.std() < 0.6 * image.mean()  # unsteered, one path in 20,000 finds it, and this ratio is nearly 3


def test_the_blur_shrinks_with_more_passes():
    """A mirrored beam has a sharp edge at x = 0; light beyond it is the kernel's error."""
    mirror, fixed = quad([1, 0, -1], [0, 0, 2], [0, 1, 0], SHINY), {"render.photon_radius": 0.1}
    few, many = (on_floor([mirror], sun([1, -1, 0], 2**0.5), samples=n, **fixed)[:, :16].mean() - 1 for n in (64, 4096))
    assert 0 < many < 0.7 * few


def test_auto_uses_photons_only_where_they_are_needed():
    def sources(name, **changes):
        plan = jaxrt.load(f"example:{name}", changes).parts["caustics"]
        return plan and (len(plan.lights), plan.sky)

    assert sources("cornell") is sources("courtyard") is sources("depth_of_field") is None
    assert sources("glass_ball") == (1, False)
    assert sources("depth_of_field", **{"objects.lamp.radius": 0.1}) == (1, False)
    assert sources("depth_of_field", **{"render.caustics": "on"}) == (1, True)


def test_every_channel_of_the_spectrum_averages_one():
    color = spectrum.response(spectrum.wavelength((jnp.arange(4000) + 0.5) / 4000))
    np.testing.assert_allclose([color.x.mean(), color.y.mean(), color.z.mean()], 1, atol=1e-4)
    assert spectrum.index_change(jnp.float32(0.4861)) - spectrum.index_change(jnp.float32(0.6563)) == pytest.approx(
        1, abs=1e-5
    )


def test_dispersion_keeps_white_white():
    ball = scene([sphere([0, 0, 0], 1, GLASS | {"abbe": 20})], {"vfov": 20}, bounces=30, environment=UNIT_SKY)
    np.testing.assert_allclose(furnace(ball, 256).mean((0, 1)), 1, atol=3e-3)


def test_a_slab_shifts_each_colour_by_snells_law():
    """Photons through a slit and then a thick slab, at 45°. Each channel is centred on its band's wavelength."""
    slab = box([-1.1, 1.5, 0], [1.4, 1, 0.6], GLASS | {"abbe": 5})
    blinds = [quad([x, 2.01, -9], [0, 0, 18], [9, 0, 0], diffuse(0)) for x in (-10.52, -1.48)]
    image = on_floor([slab, *blinds], sun([1, -1, 0]), **{"render.max_bounces": 3, "render.photons": 300_000})
    x = (np.arange(32) - 15.5) / 16 * 0.5 * np.tan(np.radians(30))
    index = 1.5 + 0.1 * (np.array([0.615, 0.54, 0.455]) ** -2 - 0.5876**-2) / (0.4861**-2 - 0.6563**-2)
    centres = (image.sum(0) * x[:, None]).sum(0) / image.sum((0, 1))
    np.testing.assert_allclose(centres, -0.49 + np.tan(np.arcsin(0.5**0.5 / index)), atol=3e-3)


SPOT = scene(
    [floor(diffuse(0.5)), sphere([0, 0.9, 0], 0.6, GLASS | {"color": 0.9})],
    {"position": [0, 0.6, 2], "look_at": [0, 0, 0], "vfov": 9, "aperture": 0.15, "focus_distance": 1.2},
    size=(32, 16),
    bounces=3,
    filter="tent",
    lights={"key": {"type": "point", "position": [0, 5, 0], "intensity": 20}},
    caustics="auto",
)


@pytest.mark.parametrize(
    ("key", "value", "step", "samples"),
    [
        ("camera.focus_distance", 1.2, 0.05, 8192),
        ("camera.aperture", 0.15, 0.012, 16384),
        ("objects.o1.material.color", 0.9, 0.05, 2048),
        ("lights.key.intensity", 20, 5, 2048),
    ],
)
def test_gradients_of_a_defocused_caustic(key, value, step, samples):
    assert_matches_differences(SPOT, key, value, step, samples)


def test_photons_work_under_jit_and_grad():
    def contrast(aperture):
        return jaxrt.render(SPOT.replace({"camera.aperture": aperture}), 40).std()

    value, gradient = jax.jit(jax.value_and_grad(contrast))(0.15)
    assert gradient < 0
    np.testing.assert_allclose((value, gradient), jax.jvp(contrast, (0.15,), (1.0,)), rtol=0.01)
