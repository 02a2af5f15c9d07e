"""Glass that touches, overlaps, nests, absorbs or is thin; and light that reaches things through it."""

from itertools import pairwise

import jax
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

import jaxrt

CLEAR = {"type": "glass", "ior": 1.0001}
CUBE = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
SIDES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
CUBE_FACES = np.array([triangle for a, b, c, d in SIDES for triangle in ([a, b, c], [a, c, d])])


def glass(ior, **more):
    return {"type": "glass", "ior": ior} | more


def cube(center, size, material, **more):
    place = {"translate": center, "scale": size, "material": material}
    return {"type": "mesh", "vertices": CUBE, "faces": CUBE_FACES} | place | more


def head_on(first, second, camera=6, absorption=0):
    """Two slabs, each from its depth to its depth, before a lamp. The second is a mesh."""
    (a, b, outer), (c, d, inner) = first, second
    objects = [
        box([0, 0, (a + b) / 2], [2, 2, b - a], glass(outer)),
        cube([0, 0, (c + d) / 2], [1, 1, d - c], glass(inner, absorption=absorption)),
        quad([-3, -3, -3], [6, 0, 0], [0, 6, 0], emissive(1)),
    ]
    return picture(
        scene(objects, {"position": [0, 0, camera], "look_at": [0, 0, -3], "vfov": 1}, bounces=99), 512
    ).mean()


def transmittance(*indices):
    """Each face adds R / (1 - R) to 1 / T."""
    return 1 / (1 + sum((a - b) ** 2 / (4 * a * b) for a, b in pairwise(indices)))


@pytest.mark.parametrize(
    ("water", "indices"),
    [
        ((-0.2, 0.2), [1, 2, 1.33, 2, 1]),
        ((-1, -0.5), [1, 2, 1.33, 1]),
        ((0.5, 1), [1, 1.33, 2, 1]),
        ((0.3, 1), [1, 1.33, 2, 1]),
        ((0, 0.5), [1, 1.33, 2, 1]),
        ((0.501, 1), [1, 1.33, 1, 2, 1]),
    ],
    ids=["within", "touching behind", "touching before", "overlapping", "flush", "apart"],
)
def test_each_face_reflects_by_the_indices_on_its_sides(water, indices):
    assert head_on((-0.5, 0.5, 2), (*water, 1.33)) == pytest.approx(transmittance(*indices), abs=2e-3)


def test_a_body_absorbs_by_beers_law():
    assert head_on((-0.5, 0.5, 1), (-0.2, 0.2, 1), absorption=2) == pytest.approx(np.exp(-0.8), rel=0.01)


def test_a_camera_within_a_body_sees_by_its_index_and_absorption():
    """Radiance is n² greater there. The body is too murky for anything to come back from its near side."""
    seen = head_on((-0.5, 0.5, 1.5), (-0.4, 5, 1.5), camera=-0.3, absorption=1)
    assert head_on((-0.5, 4, 1.5), (-0.4, 3.5, 1.5), camera=-0.3, absorption=1) == pytest.approx(
        1.5**2 * 0.96 * np.exp(-0.1), rel=5e-3
    )
    assert seen == pytest.approx(1.5**2 * 0.96, rel=5e-3)  # now the other is the smaller, and fills that space


@pytest.mark.few_samples
@pytest.mark.parametrize("side", [1, -1])
def test_a_quad_is_a_pane_unless_it_is_the_surface_of_a_body(side):
    def seen(**more):
        pane = quad([-side, -1, 0], [2 * side, 0, 0], [0, 2, 0], glass(1.5, **more))
        return picture(scene([pane, quad([-3, -3, -3], [6, 0, 0], [0, 6, 0], emissive(1))], {"vfov": 1}), 64).mean()

    assert seen() == pytest.approx(0.96 / 1.04, rel=5e-3)
    assert seen(thin=False) == pytest.approx(0.96 * 1.5 ** (-2 * side), rel=5e-3)


@pytest.mark.few_samples
def test_glass_that_matches_the_air_is_not_rough():
    ball = scene([sphere([0, 0, 0], 1, glass(1, roughness=1))], environment=UNIT_SKY)
    np.testing.assert_allclose(furnace(ball, 4), 1, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_any_clear_bodies_keep_a_furnace_white(seed):
    """Places and sizes are on a coarse grid, so that many faces coincide. The mesh may have a hole."""
    random = np.random.default_rng(seed)

    def draw(kind):
        center, size = random.integers(-1, 2, 3) / 4, random.integers(1, 4, 3) / 2
        return kind(center, size[0] / 2 if kind is sphere else size, glass(random.uniform(1, 1.8)))

    bodies = [draw(kind) for kind in (box, box, box, sphere, sphere, cube)]
    bodies[-1]["faces"] = np.concatenate([CUBE_FACES[: 12 - seed % 3], np.zeros((seed % 3, 3), int)])
    bodies.append(quad([-1, -1, 0.25], [2, 0, 0], [0, 2, 0], glass(1.5)))
    lit = scene(bodies, {"position": [1, 1.2, 3], "vfov": 25}, bounces=2000, environment=UNIT_SKY)
    assert furnace(lit, 64).mean() == pytest.approx(1, abs=3e-3)


def still_life(random):
    place = random.uniform(-0.5, 0.5, (2, 3)) * [1, 0, 1] + [0, 0.2, 0]
    objects = [
        floor(diffuse(0.5)),
        box(place[0], 0.4, diffuse(0.8), rotate=[0, 30, 0]),
        sphere(place[1], 0.2, {"type": "metal", "color": 0.8, "roughness": 0.5}),
        sphere([1, 2, 0], 0.02, emissive(2000)),
    ]
    lights = {
        "sun": {"type": "directional", "direction": [0.3, -1, random.uniform(-1, 1)], "irradiance": 1},
        "spot": {"type": "spot", "position": [-1, 2, 1], "direction": [1, -2, -1], "intensity": 5},
    }
    return scene(objects, {"position": [0, 1.5, 3], "vfov": 30}, (32, 32), 30, lights=lights, caustics="auto")


def blocks(image):
    return image.reshape(8, 4, 8, 4, 3).mean((1, 3, 4))


@pytest.mark.parametrize("seed", range(4))
def test_invisible_glass_anywhere_changes_nothing(seed):
    random = np.random.default_rng(seed)
    bare, size = still_life(random), 10 ** random.uniform(-0.5, 2, 3)
    around = [[1, 2, 0], [0, 0, 0], [0, 1.5, 3], random.uniform(-1, 1, 3)][seed]  # the lamp, the things, the camera
    glazed = bare.replace(
        {
            "objects.a": sphere(around, random.uniform(0.1, 1.2), CLEAR),
            "objects.b": box(random.uniform(0, 2, 3), size * [1, 0.01, 1], CLEAR, rotate=random.uniform(-40, 40, 3)),
            "objects.c": quad(random.uniform([-2, 0, -2], [0, 2, 0]), [3, 0, 0], [0, 0.3, 3], CLEAR),
        }
    )
    np.testing.assert_allclose(blocks(picture(glazed, 256)), blocks(picture(bare, 256)), rtol=0.04, atol=2e-3)


DARK = 1e-3
POOL = scene(
    [floor(diffuse(DARK)), box([0, 0.5, 0], [40, 1, 40], glass(1.33)), box([0, 0.5, 0], [0.4, 1e-3, 4], diffuse(0))],
    {"position": [0, 0.25, 0], "look_at": [0, 0, 0], "vfov": 150},
    (64, 4),
    lights={"sun": {"type": "directional", "direction": [0, -1, 0], "irradiance": 1}},
    caustics="auto",
).replace({"camera.vfov": 2 * np.degrees(np.arctan(1 / 4))})


@pytest.mark.parametrize(("degrees", "reflectance"), [(0, 0.02006), (60, 0.05913), (80, 0.34695)])
def test_the_sun_under_water_casts_a_sharp_shadow_by_snells_law(degrees, reflectance):
    """The picture spans x from -1 to 1."""
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    row = picture(POOL.replace({"lights.sun.direction": [sine, -cosine, 0]})).mean((0, 2)) * np.pi / DARK
    x = (np.arange(64) - 31.5) / 32
    lit = np.clip((abs(x - 0.5 * np.tan(np.arcsin(sine / 1.33))) - 0.2) * 32 + 0.5, 0, 1)
    np.testing.assert_allclose(row / (cosine * (1 - reflectance)), lit, atol=0.04)


@pytest.mark.parametrize(("ior", "radius"), [(1.5, 0.03), (2.4, 0.5)])
def test_a_bulb_passes_all_but_what_it_reflects_into_its_lamp(ior, radius):
    objects = [floor(diffuse(0.5)), sphere([0, 0.3, 0], 0.3, diffuse(0.8)), sphere([0.5, 2, 0], 0.005, emissive(5e4))]
    bare = scene(objects, {"position": [0, 1.2, 2.5], "vfov": 30}, (32, 32), caustics="auto")
    seen = blocks(picture(bare.replace({"objects.bulb": sphere([0.5, 2, 0], radius, glass(ior))}), 2048))
    expected = blocks(picture(bare, 1024)) * 4 * ior / (1 + ior) ** 2
    assert seen.mean() == pytest.approx(expected.mean(), rel=0.01)
    # Photons carry the light of the lamp's rim, about 1%, and blur that much into the shadow.
    np.testing.assert_allclose(seen, expected, rtol=0.02, atol=0.01 * expected.mean())


ROOFED = scene(
    [floor(diffuse(0.5)), sphere([0, 0.3, 0], 0.3, diffuse(0.8)), box([0, 3, 0], [9, 0.01, 9], glass(1.5, color=0.9))],
    {"position": [0, 1.5, 2], "look_at": [0.2, 0, 0], "vfov": 20, "aperture": 0.2, "focus_distance": 1.5},
    (24, 16),
    3,
    "tent",
    lights={"key": {"type": "point", "position": [-2, 5, 0], "intensity": 50}},
    caustics="auto",
)


@pytest.mark.parametrize(
    ("key", "value", "step", "samples"),
    [
        ("camera.focus_distance", 1.5, 0.05, 1024),
        ("camera.aperture", 0.2, 0.02, 2048),
        ("objects.o1.material.color", 0.8, 0.05, 256),
        ("objects.o2.material.color", 0.9, 0.05, 256),
    ],
)
def test_gradients_under_a_glass_roof(key, value, step, samples):
    assert_matches_differences(ROOFED, key, value, step, samples)


def test_a_colour_under_a_glass_roof_is_found_from_a_picture_with_no_roof():
    """Nearly head on, each face of the roof passes 0.96, and tints."""
    bare = ROOFED.replace({"objects.o2": None, "lights.key.intensity": 50 * (0.9 * 0.96) ** 2, "render.max_bounces": 1})
    target, key, color = picture(bare, 256), "objects.o1.material.color", 0.3
    ball = layers(bare, "object_id") == 1
    for seed in range(3):
        image, slope = jax.jvp(lambda x, s=seed: jaxrt.render(ROOFED.replace({key: x}), 64, s), (color,), (1.0,))
        color += float((target - image)[ball].sum() / slope[ball].sum())
    assert color == pytest.approx(0.8, rel=0.025)


@pytest.mark.few_samples
def test_a_smooth_mesh_is_lit_up_to_its_terminator():
    turns = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    normals = np.array([[np.sin(a), 0, np.cos(a)] for a in turns for _ in range(2)])
    faces = [[i, (i + 2) % 20, i + 1] if i % 2 == 0 else [i, (i + 1) % 20, (i + 2) % 20] for i in range(20)]
    column = {"type": "mesh", "vertices": normals + [[0, -2, 0], [0, 2, 0]] * 10, "faces": np.array(faces)}
    sun = {"sun": {"type": "directional", "direction": [-1, 0, 0.2], "irradiance": np.pi}}
    lit = scene([column | {"normals": normals, "material": diffuse(1)}], {"vfov": 1}, (48, 2), 1, lights=sun)
    cosines = layers(lit, "normal") @ (np.array([1, 0, -0.2]) / np.hypot(1, 0.2))
    np.testing.assert_allclose(picture(lit, 16)[..., 0], np.maximum(cosines, 0), atol=0.015)


@pytest.mark.few_samples
def test_far_cameras_and_far_specks_cost_no_precision():
    def seen(metres, speck):
        objects = [floor(diffuse({"type": "checker"})), sphere([0, 0.5, 0], 0.5, diffuse(0.8))]
        objects.append(sphere(speck, 0.01, diffuse(0.5)))
        camera = {"position": [0, metres / 2**0.5, metres / 2**0.5], "vfov": 172 / metres}
        sun = {"sun": {"type": "directional", "direction": [-1, -2, -1], "irradiance": 2}}
        return picture(scene(objects, camera, (32, 32), 1, lights=sun), 16)

    below, afar = [0, -1, 0], [3e6, 1, -2e6]
    assert abs(seen(30_000, afar) - seen(300, below)).mean() < 3e-3
    assert abs(seen(5, afar) - seen(5, below)).mean() < 1e-4
