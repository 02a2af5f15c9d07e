"""Pictures whose values are known in closed form."""

import numpy as np
import pytest
from helpers import UNIT_SKY, box, diffuse, emissive, floor, furnace, picture, quad, scene, sphere

LOOKING_DOWN = {"position": [0, 0.5, 0], "look_at": [0, 0, 0], "vfov": 0.1}


def irradiance(*objects, **sections):
    """At the origin, on a level floor."""
    return picture(scene([floor(diffuse(1)), *objects], LOOKING_DOWN, bounces=1, **sections), 256).mean() * np.pi


def test_white_objects_vanish_under_a_unit_sky():
    objects = [
        sphere([-0.9, 0.6, 0], 0.55, diffuse(1)),
        sphere([0.3, 0.6, 0], 0.55, {"type": "metal", "color": 1}),
        sphere([-0.8, -0.6, 0], 0.55, {"type": "glass"}),
        box([0.3, -0.6, 0], 0.7, {"type": "glass"}, rotate=[20, 30, 0]),
        sphere([1.2, 0, 0], 0.4, {"type": "plastic", "color": 1}),
    ]
    image = furnace(scene(objects, bounces=500, environment=UNIT_SKY), 1024)
    np.testing.assert_allclose(image, 1, atol=0.02)
    assert image.mean() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("kind", ["metal", "glass", "plastic"])
def test_rough_surfaces_make_no_light(kind):
    white = scene(
        [sphere([0, 0, 0], 1, {"type": kind, "color": 1, "roughness": 0.3})],
        {"vfov": 29},
        bounces=50,
        environment=UNIT_SKY,
    )
    assert 0.95 < furnace(white, 256).mean() < 1.001


def test_max_bounces_counts_the_terms_of_the_series():
    """Inside a sphere of albedo a, a central lamp gives a + a² + ... times I / (π r²)."""
    lamp = {"lamp": {"type": "point", "position": [0, 0, 0], "intensity": 25 * np.pi}}
    for bounces in (0, 1, 2, 12):
        room = scene([sphere([0, 0, 0], 5, diffuse(0.5))], bounces=bounces, lights=lamp)
        assert picture(room, 256).mean() == pytest.approx(1 - 0.5**bounces, rel=2e-3)


def test_point_light():
    lamp = {"type": "point", "position": [3, 4, 0], "intensity": 10}
    assert irradiance(lights={"a": lamp}) == pytest.approx(10 * 0.8 / 25, rel=1e-3)


def test_directional_light():
    sun = {"type": "directional", "direction": [3, -4, 0], "irradiance": 2}
    assert irradiance(lights={"a": sun}) == pytest.approx(1.6, rel=1e-3)


@pytest.mark.parametrize(("off_axis", "share"), [(0, 1), (19, 1), (np.degrees(np.arccos(0.852869)), 0.5), (41, 0)])
def test_spot_light(off_axis, share):
    """It fades from 20° to 40°, and is half as bright where the cosine is half way."""
    aim = [np.sin(np.radians(off_axis)), -np.cos(np.radians(off_axis)), 0]
    spot = {"type": "spot", "position": [0, 2, 0], "direction": aim, "intensity": 4, "angle": 40, "softness": 0.5}
    assert irradiance(lights={"a": spot}) == pytest.approx(share, abs=1e-3)


@pytest.mark.parametrize("radius", [1e-4, 0.1, 2.5])
def test_sphere_light(radius):
    assert irradiance(sphere([3, 4, 0], radius, emissive(25 / radius**2))) == pytest.approx(0.8 * np.pi, rel=3e-3)


SQUARE_ABOVE = 4 / np.sqrt(2) * np.arctan(1 / np.sqrt(2))  # a square of side 2, 1 above the point


def test_quad_light_shines_from_its_front_only():
    down, up = ([2, 0, 0], [0, 0, 2]), ([0, 0, 2], [2, 0, 0])
    assert irradiance(quad([-1, 1, -1], *down, emissive(1))) == pytest.approx(SQUARE_ABOVE, rel=3e-3)
    assert irradiance(quad([-1, 1, -1], *up, emissive(1))) == 0
    assert irradiance(quad([-1, 1, -1], *up, emissive(1, two_sided=True))) == pytest.approx(SQUARE_ABOVE, rel=3e-3)


def test_box_light():
    assert irradiance(box([0, 2, 0], 2, emissive(1))) == pytest.approx(SQUARE_ABOVE, rel=3e-3)


def test_lamps_that_are_not_sampled_still_shine():
    ceiling = {"type": "plane", "point": [0, 9, 0], "normal": [0, -1, 0], "material": emissive(1)}
    assert irradiance(ceiling, sphere([0, 4, 0], 1, emissive(17))) == pytest.approx(2 * np.pi, rel=3e-3)
    assert irradiance(sphere([0, 0, 0], 9, emissive(1, two_sided=True))) == pytest.approx(np.pi, rel=1e-3)


def test_many_lights_add_up():
    ring = [[3 * np.cos(a), 4, 3 * np.sin(a)] for a in np.linspace(0, 2 * np.pi, 20, endpoint=False)]
    lamps = [sphere(center, 0.25, emissive(i)) for i, center in enumerate(ring)]
    assert irradiance(*lamps) == pytest.approx(190 * np.pi * 0.8 * 0.0025, rel=3e-3)


def test_gradient_sky():
    sky = {"type": "gradient", "bottom": 1, "top": 4}
    assert irradiance(environment=sky) == pytest.approx(3.5 * np.pi, rel=1e-3)
    assert picture(scene(camera={"vfov": 1}, environment=sky), 4).mean() == pytest.approx(2.5, rel=1e-3)


def test_radiance_inside_glass_is_higher_by_the_index_squared():
    inside = scene([sphere([0, 0, 4], 1, {"type": "glass"})], bounces=20, environment=UNIT_SKY)
    np.testing.assert_allclose(picture(inside), 2.25, rtol=1e-4)


def test_glass_tints_each_transmission():
    slab = box([0, 0, 0], [9, 9, 0.1], {"type": "glass", "color": [1, 0.5, 0]})
    image = picture(scene([slab, quad([-9, -9, -1], [18, 0, 0], [0, 18, 0], emissive(1))], {"vfov": 1}), 1024)
    np.testing.assert_allclose(image.mean((0, 1)), np.array([1, 0.25, 0]) * 0.96 / 1.04, atol=1e-3)


def test_checker_starts_even_at_the_quads_corner():
    board = quad(
        [-4, -4, 0], [8, 0, 0], [0, 8, 0], diffuse({"type": "checker", "even": 1, "odd": 0.25, "scale": [4, 2]})
    )
    image = picture(scene([board], {"vfov": 90}, size=(4, 4), environment=UNIT_SKY), 1024)
    np.testing.assert_allclose(image[..., 0], [[0.25, 1] * 2] * 2 + [[1, 0.25] * 2] * 2, atol=1e-3)


@pytest.mark.parametrize("shape", [floor, lambda m: sphere([0, -1, 0], 1, m), lambda m: box([0, -1, 0], 2, m)])
def test_checker_is_half_each_colour_on_every_shape(shape):
    checked = shape(diffuse({"type": "checker", "even": 1, "odd": 0, "scale": 4}))
    image = picture(scene([checked], LOOKING_DOWN | {"vfov": 60}, size=(32, 32), environment=UNIT_SKY))
    assert image.mean() == pytest.approx(0.5, abs=0.01)
    assert image.std() > 0.4


@pytest.mark.parametrize("bulbs", [3, 40])
def test_a_softbox_does_not_starve_the_bulbs_that_a_table_mirrors(bulbs):
    """The softbox gives a hundred times the irradiance, and next to nothing toward the camera."""
    table = quad([-1, 0, 1], [2, 0, 0], [0, 0, -2], {"type": "metal", "color": 0.6, "roughness": 0.25})
    lamps = [sphere([x, 0.4, -2], 0.004, emissive(24000 / bulbs)) for x in np.linspace(-0.2, 0.2, bulbs).tolist()]
    softbox = quad([-0.9, 0.1, 0.3], [0, 0.6, 0], [0.3, 0, 0.4], emissive(12))
    view = {"position": [0, 0.19, 1], "look_at": [0, 0, 0.1], "vfov": 5}
    both, *apart = (scene([table, *own], view, bounces=1) for own in ([softbox, *lamps], [softbox], lamps))
    expected = sum(picture(own, 1024) for own in apart)
    assert picture(both, 1024).mean() == pytest.approx(expected.mean(), rel=0.01)
    assert np.std(picture(both, 16) / expected) < 0.2
