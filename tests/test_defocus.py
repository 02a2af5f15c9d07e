"""Depth from defocus, from pictures that are made here by Fourier transform."""

import json

import numpy as np
import pytest
from helpers import refusal, written
from PIL import ExifTags, Image
from scipy import ndimage, special

import jaxrt
from jaxrt.cli.main import main
from jaxrt.io.tone import from_srgb, to_display

HEIGHT, WIDTH = 96, 144
FOCUS, F_NUMBER = "camera.focus_distance", "camera.f_number"
DEPTH, COLOR = "objects.photo.depth", "objects.photo.color"
CAMERA = {"focal_length_mm": 50, "f_number": 2, "sensor_width_mm": 8, "focus_distance": 1}
TRUTH = np.tile(np.repeat([0.7, 1.5, 1.1], WIDTH // 3), (HEIGHT, 1))
_noise = np.random.default_rng(0).normal(size=(2, HEIGHT, WIDTH, 1))
SHARP = 0.2 * np.exp(
    sum(ndimage.gaussian_filter(n, (s, s, 0)) * s for n, s in zip(_noise, (0.8, 3), strict=True)) * [1, 1.1, 0.9]
)
SHARP[38:58, 62:82] = 0.2  # a plain area


def photograph(f_number, focus, frame, sharp=SHARP):
    """Its pixels are those of a camera that is focused at `frame`."""
    image, frequency = sharp.copy(), np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH))[..., None]
    for depth in np.unique(TRUTH):
        k = (
            2 * np.pi * frequency * 0.025 / f_number * abs(1 / depth - 1 / focus) * WIDTH / 0.008 / (20 - 1 / frame)
            + 1e-9
        )
        blurred = np.fft.irfft2(np.fft.rfft2(sharp, axes=(0, 1)) * 2 * special.j1(k) / k, axes=(0, 1))
        image[depth == TRUTH] = blurred[depth == TRUTH]
    return image + np.random.default_rng(round(100 * focus + f_number)).normal(0, 0.001, image.shape)


def start(color=SHARP * 0, **photo):
    return jaxrt.load({"camera": CAMERA, "objects": {"photo": {"type": "rgbd", "color": color, "depth": 1.2} | photo}})


def error(depth):
    return np.median(abs(depth / TRUTH - 1))


def test_a_focal_stack_that_breathes_and_shakes_gives_depth_aperture_and_a_scene(tmp_path):
    views = []
    for number, focus in enumerate((0.65, 0.85, 1.15, 1.6)):
        zoom, middle = 1 + 0.01 * number, np.array([HEIGHT / 2, WIDTH / 2, 0])
        scale = np.array([zoom, zoom, 1])
        moved = ndimage.affine_transform(
            photograph(2, focus, 0.65), scale, middle * (1 - scale) + [number, -0.4 * number, 0], mode="mirror"
        )
        jaxrt.save(moved * (1 + 0.1 * number), tmp_path / f"{number}.npy")
        views.append({"target": f"{number}.npy", "set": {FOCUS: focus}})
    scene = {"camera": CAMERA | {"f_number": 4}, "objects": {"photo": {"type": "rgbd", "color": "0.npy", "depth": 1}}}
    file = written(
        tmp_path / "fit.json", json.dumps({"scene": scene, "free": [DEPTH, COLOR, F_NUMBER], "views": views})
    )
    assert main(["fit", str(file), "-q", "-o", str(tmp_path / "out")]) == 0

    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["identifiable"] and result["values"][F_NUMBER] == pytest.approx(2, rel=0.05)
    depth, confidence = (np.load(tmp_path / "out" / name) for name in (result["values"][DEPTH], result["confidence"]))
    assert error(depth) < 0.02 and depth[48, 72] == pytest.approx(1.5, rel=0.05)
    assert confidence[48, 72] < np.median(confidence)
    found = jaxrt.load(tmp_path / "out/scene.yaml")
    np.testing.assert_array_equal(found[DEPTH], depth)
    assert np.median(abs(found[COLOR] - SHARP)) < 0.4 * np.median(abs(photograph(2, 0.65, 0.65) - SHARP)[:, 48:])


def test_a_bracket_says_that_the_side_of_the_focus_is_open_until_bounds_settle_it():
    scene, wide = start(photograph(8, 0.6, 0.6), f_number=8).replace({FOCUS: 0.6}), photograph(2.8, 0.6, 0.6)
    view = jaxrt.View(wide, {F_NUMBER: 2.8})
    result = jaxrt.fit(scene, view, [DEPTH, FOCUS])
    assert error(result.values[DEPTH]) < 0.05 and result.stderr[FOCUS] == np.inf
    assert "before it" in result.reasons[0] and "left as it began" in result.reasons[1]
    assert jaxrt.fit(scene, view, [DEPTH], bounds={DEPTH: (0.6, 3)}).identifiable


def test_a_stack_takes_its_lens_from_exif_and_may_start_as_a_pinhole(tmp_path):
    exif, views = Image.Exif(), []
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLength: 50.0, ExifTags.Base.FNumber: 2.0}
    for focus in (0.7, 1, 1.5):
        codes = np.rint(255 * to_display(photograph(2, focus, 0.7), "none")).astype(np.uint8)
        Image.fromarray(codes).save(tmp_path / f"{focus}.jpg", quality=90, exif=exif)
        views.append(jaxrt.View(tmp_path / f"{focus}.jpg", {FOCUS: focus}))
    photo = {"type": "rgbd", "color": views[0].target, "depth": 1}
    scene = jaxrt.load({"camera": {"sensor_width_mm": 8, "f_number": "inf"}, "objects": {"photo": photo}})
    result = jaxrt.fit(scene, views, [DEPTH, COLOR, F_NUMBER])
    assert error(result.values[DEPTH]) < 0.04 and result.values[F_NUMBER] == pytest.approx(2, rel=0.1)
    assert result.scene["camera.focal_length_mm"] == 50 and "objects.photo.f_number" not in result.scene


def test_blank_pictures_and_wrong_focus_distances_are_not_identifiable():
    blank = [jaxrt.View(0 * SHARP + 0.3, {FOCUS: focus}) for focus in (0.7, 1.5)]
    aperture, texture = jaxrt.fit(start(), blank, [DEPTH, COLOR, F_NUMBER]).reasons
    assert "three focus distances" in aperture and "needs texture" in texture
    pairs = (0.65, 1.15), (0.85, 0.65), (1.15, 1.6), (1.6, 0.85)
    shuffled = [jaxrt.View(photograph(2, true, 0.65), {FOCUS: said}) for said, true in pairs]
    assert jaxrt.fit(start(), shuffled, [DEPTH, COLOR]).poor_fit


@pytest.mark.parametrize("bend", [0, 0.3])
def test_a_tone_curve_is_found_if_there_is_one(bend):
    codes, blots = np.linspace(0, 1, 256), np.where(ndimage.gaussian_filter(_noise[1], (3, 3, 0)) > 0, 0.7, 0.04)
    srgb, sharp = codes - 2 * bend * codes**2 * (1 - codes), blots * (SHARP / 0.2) ** 0.1
    shots = {f: np.interp(to_display(photograph(2, f, 0.7, sharp), "none"), srgb, codes) for f in (0.7, 1, 1.5)}
    views = [jaxrt.View(np.rint(255 * shot).astype(np.uint8), {FOCUS: focus}) for focus, shot in shots.items()]
    result = jaxrt.fit(start(), views, [DEPTH, COLOR], align=False)
    assert error(result.values[DEPTH]) < 0.02 and bool(result.tone_curve) == bool(bend)
    if bend:
        seen = np.s_[4:16]  # the codes that the pictures have; light has no scale or zero of its own
        found, expected, plain = result.tone_curve["light"][seen], *(from_srgb(x[::15][seen]) for x in (srgb, codes))
        misses = [np.std(np.polyval(np.polyfit(x, expected, 1), x) - expected) for x in (found, plain)]
        assert misses[0] < misses[1] / 2


@pytest.mark.parametrize(
    ("views", "free", "cause"),
    [
        ([SHARP, SHARP], [DEPTH, COLOR], "all have the same blur"),
        ([SHARP], [DEPTH, "objects.photo.radiance"], "cannot be fitted beside"),
        ([SHARP, SHARP[::2, ::2]], [DEPTH], "one size"),
    ],
)
def test_pictures_that_cannot_give_a_depth_are_refused(views, free, cause):
    assert cause in refusal(jaxrt.fit, start(), views, free)
