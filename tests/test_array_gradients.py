"""Derivatives by pictures, finishes, depths, poses and glass, along random directions."""

from copy import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ASSETS, AT_ORIGIN, Slopes, diffuse, emissive, floor, picture, quad, refusal, scene, sphere

import jaxrt

RANDOM = np.random.default_rng(2)
VIEW = {"position": [0, 2, 3], "look_at": [0, 0.3, 0], "aperture": 0.1}


def image(height, width, low=0.2, high=0.8):
    return {"type": "image", "pixels": RANDOM.uniform(low, high, (height, width, 3))}


def derivative_by(made, key):
    return jax.grad(lambda value: jaxrt.render(made.replace({key: value}), 1).sum())(np.float32(made[key]))


TENT = {
    "type": "mesh",
    "vertices": [[-2, 0, -1], [0, 0, -1], [-1, 1.5, -1.5], [2, 0, -1.5]],
    "faces": [[0, 1, 2], [1, 3, 2]],
    "colors": RANDOM.uniform(0.2, 0.8, (4, 3)),
}
STUDIO = Slopes(
    scene(
        [
            floor(diffuse(image(4, 4))),
            sphere([-1.1, 0.5, 0], 0.5, {"type": "metal", "color": 0.9, "roughness": 0.5}),
            sphere([0, 0.5, 0], 0.5, {"type": "plastic", "color": 0.1}),
            sphere([1.1, 0.5, 0], 0.5, {"type": "principled", "color": 0.1, "roughness": image(2, 2, 0.5, 0.7)}),
            quad([-0.5, 0, 1], [1, 0, 0], [0, 0.5, 0], {"type": "glass"}),
            TENT,
        ],
        VIEW,
        (12, 8),
        2,
        environment=image(4, 8, 0.3, 2),
    ),
    {
        "objects.o0.material.color.pixels": 0.1,
        "objects.o5.colors": 0.1,
        "environment.pixels": 0.2,
        "environment.rotate_y": 3,
        "objects.o1.material.roughness": 0.04,
        "objects.o2.material.ior": 0.1,
        "objects.o3.material.ior": 0.1,
        "objects.o3.material.roughness.pixels": 0.12,
        "objects.o4.material.ior": 0.1,
    },
    2**14,
)


@pytest.mark.parametrize("key", STUDIO.steps)
def test_textures_skies_and_finishes(key):
    slopes = copy(STUDIO)
    if "o3" in key:  # from afar, the dark ball's few pixels are mostly noise
        slopes.scene = STUDIO.scene.replace({"camera.look_at": [1.1, 0.5, 0], "camera.vfov": 20})
    slopes.assert_matches_differences(key)


def test_path_replay_is_the_transpose():
    STUDIO.assert_transposes()


def test_a_spots_aim_and_a_texture_under_a_caustic():
    lights = {
        "spot": {"type": "spot", "position": [0, 3, 0], "direction": [0.1, -1, 0], "intensity": 10, "softness": 1}
    }
    objects = [floor(diffuse(image(2, 2))), sphere([0, 0.9, 0], 0.5, {"type": "glass"})]
    made = scene(objects, VIEW, (12, 8), 3, caustics="on", lights=lights).replace({"render.photons": 4096})
    slopes = Slopes(made, {"lights.spot.direction": 0.02, "objects.o0.material.color.pixels": 0.1}, 1024)
    for key in slopes.steps:
        slopes.assert_matches_differences(key)
    slopes.assert_transposes()
    assert "moves the edges of shadows" in refusal(derivative_by, made, "lights.spot.position")


def test_lights_that_cast_no_shadows():
    lights = {
        "bulb": {"type": "point", "position": [1, 2, 2], "intensity": 10},
        "sun": {"type": "directional", "direction": [1, -1, -1], "irradiance": 1},
    }
    ball = scene([sphere([0, 0, 0], 1, {"type": "plastic", "color": 0.5, "roughness": 0.5})], lights=lights)
    slopes = Slopes(ball, {"lights.bulb.position": 0.05, "lights.sun.direction": 0.03}, 2048)
    for key in slopes.steps:
        slopes.assert_matches_differences(key)


BALLS = [
    sphere([x * z / 10, y * z / 10, -z], z * 0.06, emissive(RANDOM.uniform(0.1, 2, 3)))
    for x, y, z in [(-2, -1, 0.4), (0, 1, 4), (2, -1, 0.8), (-2, 1.5, 1.5), (2, 1.5, 0.5)]
]
LENS = AT_ORIGIN | {"focal_length_mm": 50, "f_number": 0.7, "focus_distance": 0.7}
GREY_SKY = {"type": "constant", "radiance": 0.3}


def test_an_aperture_mask_even_where_it_is_closed():
    mask = np.array([[0.9, 0.1, 0.5], [0.1, 0.5, 0.9]])
    made = scene([*BALLS, sphere([0, -0.6, -5], 0.01, emissive(300))], LENS | {"aperture_image": mask}, (24, 16), 0)
    slopes = Slopes(made, {"camera.aperture_image": 0.1}, 4096)
    slopes.assert_matches_differences("camera.aperture_image")
    slopes.assert_transposes()
    # The picture is linear in the mask over its sum, so opening a closed part has an exact difference.
    closed, part = np.float32(mask > 0.1), np.float32(mask == 0.1)
    expected = np.subtract(*(slopes.render({"camera.aperture_image": own}, 4096, 1) for own in (part, closed))) / 2
    found = jax.jvp(lambda own: slopes.render({"camera.aperture_image": own}, 4096, 0), [closed], [part])[1]
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("key", "step", "more"),
    [
        ("position", 0.003, {"focus_distance": None, "focus_on": "o2"}),
        ("look_at", 0.005, {}),
        ("up", 0.02, {}),
        ("shift", 0.006, {}),
    ],
)
def test_the_cameras_pose(key, step, more):
    camera = LENS | {"blades": 5, "vignetting": 0.5, "distortion": {"k1": -0.2}, "shift": [0.05, 0]} | more
    made = scene(BALLS, camera, (24, 16), 0, "tent", environment=GREY_SKY)
    Slopes(made, {f"camera.{key}": step}, 8192).assert_matches_differences(f"camera.{key}")


def test_a_pinhole_can_turn_but_not_move():
    pinhole = scene(BALLS, AT_ORIGIN, (24, 16), 0, "tent")
    Slopes(pinhole, {"camera.look_at": 0.005}, 4096).assert_matches_differences("camera.look_at")
    assert "give an aperture" in refusal(derivative_by, pinhole, "camera.position")


TABLE = AT_ORIGIN | {"lens": {"file": ASSETS / "double_gauss.dat"}, "f_number": 2.2, "focus_distance": 0.5}


@pytest.mark.parametrize(
    ("key", "step"), [("lens.radii", 0.006), ("lens.thicknesses", 0.1), ("lens.indices", 0.005), ("position", 0.004)]
)
def test_a_lens_tables_glass_and_rims(key, step):
    made = scene(BALLS, TABLE, (12, 8), 0, "tent", environment=GREY_SKY)
    value = made[key := f"camera.{key}"]
    step = step * {"radii": value, "indices": value > 1, "thicknesses": value > 0}.get(key.rpartition(".")[2], 1)
    Slopes(made, {key: step}, 2**13).assert_matches_differences(key)


def photograph(camera=()):
    """A slope, with a board before it."""
    depth = np.linspace(1.5, 2, 24)[:, None] + np.zeros(32)
    depth[8:16, 10:20] = 0.6
    rgbd = {"type": "rgbd", "color": image(24, 32, 0, 1)["pixels"], "depth": depth}
    return scene(
        [rgbd], AT_ORIGIN | {"vfov": 20, "aperture": 0.12, "focus_distance": 1} | dict(camera), (32, 24), 0, "tent"
    )


def test_a_photographs_depths_and_colours():
    made = photograph({"distortion": {"k1": 1}})
    slopes = Slopes(made, {"objects.o0.depth": 0.004 * made["objects.o0.depth"], "objects.o0.color": 1e-3}, 4096)
    slopes.assert_matches_differences("objects.o0.depth")
    slopes.assert_matches_differences("objects.o0.color", 256)
    slopes.assert_transposes()


def test_a_flat_boards_depth_shows_only_at_its_edges():
    made = photograph()
    board = np.float32(made["objects.o0.depth"] < 1)
    plain = made.replace({"objects.o0.color": 0.2 + 0.6 * np.repeat(board[..., None], 3, axis=2)})
    slopes = Slopes(plain, {"objects.o0.depth": 0}, 4096)
    slopes.steps["objects.o0.depth"] = 0.01 * board
    slopes.assert_matches_differences("objects.o0.depth")


def test_gradients_flow_on_into_a_network():
    wall = scene([quad([-2, -2, 0], [4, 0, 0], [0, 4, 0], emissive(image(2, 2)))], bounces=0)

    def brightness(weight):
        pixels = jnp.full((2, 2, 3), jnp.tanh(weight))
        return jaxrt.render(wall.replace({"objects.o0.material.radiance.pixels": pixels}), 2).mean()

    weights = jnp.array([0.3, 1.0])
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(brightness)))(weights), 1 / np.cosh(weights) ** 2, rtol=1e-4)


@pytest.mark.few_samples
def test_refusals_give_the_real_reason():
    assert "edges of the object" in refusal(derivative_by, STUDIO.scene, "objects.o5.vertices")
    solid = STUDIO.scene.replace({"objects.o4.material.thin": False})
    assert "solid glass" in refusal(derivative_by, solid, "objects.o4.material.ior")


def test_a_fit_finds_a_texture_and_says_what_is_unseen(tmp_path):
    truth = RANDOM.uniform(0.1, 0.9, (4, 8, 3))
    wall = quad(
        [-1.4, -1.4, 0], [5.6, 0, 0], [0, 2.8, 0], emissive({"type": "image", "pixels": truth, "wrap": "clamp"})
    )
    made, key = (
        scene([wall], {"aperture": 0.1, "focus_distance": 2}, (24, 24), 0),
        "objects.o0.material.radiance.pixels",
    )
    start, target = made.replace({key: np.full_like(truth, 0.5)}), picture(made, 1024)
    result = jaxrt.fit(start, target, [key], smoothness=1e-4, steps=100, checkpoint=tmp_path / "fit.npz")
    assert result.identifiable and "no view shows 38%" in str(result)
    np.testing.assert_allclose(result.values[key][:, :4], truth[:, :4], atol=0.03)
    resumed = jaxrt.fit(start, target, [key], smoothness=1e-4, steps=100, checkpoint=tmp_path / "fit.npz")
    np.testing.assert_allclose(resumed.values[key], result.values[key], atol=1e-3)
    assert jaxrt.fit(start, target, [key], bounds={key: (0, 0.2)}, steps=20).poor_fit


def test_a_fit_finds_a_pose():
    made = scene(
        BALLS,
        LENS | {"blades": 5, "vignetting": 0.5, "distortion": {"k1": -0.2}, "shift": [0.05, 0]},
        (24, 16),
        0,
        "tent",
        environment=GREY_SKY,
    )
    made = made.replace({"film.scale": 2})
    start = made.replace({"camera.position": [0.02, -0.01, 0.03], "camera.look_at": [0.02, 0.02, -1]})
    result = jaxrt.fit(start, picture(made, 1024, 5), ["camera.position", "camera.look_at"], max_samples=256)
    assert result.identifiable, result.reasons
    np.testing.assert_allclose(result.values["camera.position"], 0, atol=0.002)
    np.testing.assert_allclose(result.values["camera.look_at"], [0, 0, -1], atol=0.002)
