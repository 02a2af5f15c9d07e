import numpy as np
import pytest
from helpers import AT_ORIGIN, emissive, picture, quad, scene, sphere, spot
from scipy import stats


def test_right_is_right_and_row_zero_is_on_top():
    image = picture(scene([sphere([1, 0.5, -4], 0.1, emissive(1))], AT_ORIGIN | {"vfov": 90}, size=(48, 32)), 256)
    np.testing.assert_allclose(spot(image)[0], (4, 2), atol=0.05)


@pytest.mark.parametrize(("height", "expected"), [(4, (4, 2)), (-4, (4, -2))])
def test_looking_along_up_keeps_x_to_the_right(height, expected):
    camera = {"position": [0, height, 0], "vfov": 90}
    image = picture(scene([sphere([1, 0, -0.5], 0.1, emissive(1))], camera, size=(48, 32)), 256)
    np.testing.assert_allclose(spot(image)[0], expected, atol=0.05)


def test_aperture_zero_is_exactly_the_pinhole():
    pinhole = scene([sphere([0, 0, 0], 1, emissive(1))])
    closed = pinhole.replace({"camera.aperture": 0, "camera.focus_distance": 0.37})
    np.testing.assert_array_equal(picture(closed), picture(pinhole))
    assert not np.array_equal(picture(closed.replace({"camera.aperture": 0.01})), picture(pinhole))


@pytest.mark.parametrize(("focus", "diameter_mm"), [(2, 0.3205), (np.inf, 0.3125), (4, 0)])
def test_blur_disc_on_the_sensor(focus, diameter_mm):
    """50 mm at f/2, and a 4 mm ball at 4 m. Mean squared radii add: blur, ball, filter."""
    lens = {"focal_length_mm": 50, "f_number": 2, "focus_distance": focus, "sensor_width_mm": 0.48}
    image = picture(
        scene([sphere([0, 0, -4], 0.002, emissive(1))], AT_ORIGIN | lens, size=(48, 48), filter="tent"), 2048
    )
    ball = 100 * 0.002 / 4 / (1 / 50 - 1 / (1000 * focus))
    assert spot(image)[1].trace() == pytest.approx((50 * diameter_mm) ** 2 / 2 + ball**2 / 2 + 1 / 3, rel=5e-3)


def test_focus_is_measured_along_the_axis():
    card = quad([2, -9, -3], [9, 0, 0], [0, 18, 0], emissive(1))
    image = picture(scene([card], AT_ORIGIN | {"vfov": 90, "aperture": 1, "focus_distance": 3}, size=(12, 12)))
    np.testing.assert_allclose(image[..., 0], np.tile([0] * 10 + [1] * 2, (12, 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "law"),
    [("box", stats.uniform(-0.5, 1)), ("tent", stats.triang(0.5, -1, 2)), ("gaussian", stats.norm(0, 0.5))],
)
def test_an_edge_shows_the_filters_integral(name, law):
    card = quad([0.3, -9, -4], [9, 0, 0], [0, 18, 0], emissive(1))
    image = picture(scene([card], AT_ORIGIN | {"vfov": 90}, size=(8, 8), filter=name), 1024)
    np.testing.assert_allclose(image[..., 0].mean(0), law.cdf(np.arange(8) - 3.8), atol=1e-3)
