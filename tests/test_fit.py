import json
import re
from functools import cache

import numpy as np
import pytest
from helpers import AT_ORIGIN, UNIT_SKY, command, diffuse, emissive, floor, picture, quad, scene, sphere
from mishaps import run
from PIL import ExifTags, Image
from scipy import ndimage

import jaxrt
from jaxrt.io.tone import to_display

FOCUS, APERTURE = LENS = ["camera.focus_distance", "camera.aperture"]
FLAT = jaxrt.load("example:flat_spheres")
flat_target = cache(lambda: picture(FLAT, 1024, seed=7))
LOST = FLAT.replace({FOCUS: 9, APERTURE: 0.05})


def assert_found(result, focus=3, aperture=0.2):
    assert result.identifiable, result.reasons
    assert result.values[FOCUS] == pytest.approx(focus, rel=0.01)
    assert result.values[APERTURE] == pytest.approx(aperture, rel=0.02)


@pytest.mark.parametrize(("focus", "aperture"), [(0.6, 0.6), (21, 0.02), (np.inf, 0)])
def test_from_any_start(focus, aperture):
    assert_found(jaxrt.fit(FLAT.replace({FOCUS: focus, APERTURE: aperture}), flat_target(), LENS, max_samples=64))


@pytest.mark.parametrize("focus", [1.4, 7])
def test_a_focus_outside_the_scenes_depths(focus):
    assert_found(jaxrt.fit(LOST, picture(FLAT.replace({FOCUS: focus}), 1024), LENS), focus)


def test_error_bars_match_the_scatter():
    small, scores = FLAT.replace({"film.scale": 0.5}), []
    clean = picture(small, 4096)
    for seed in range(16):
        result = jaxrt.fit(
            small, clean + np.random.default_rng(seed).normal(0, 0.03, clean.shape), LENS, seed=seed, max_samples=256
        )
        assert result.identifiable
        scores += [(result.values[key] - truth) / result.stderr[key] for key, truth in zip(LENS, (3, 0.2), strict=True)]
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.4


@pytest.mark.parametrize(
    ("name", "curve"), [("a.png", "aces"), ("a.jpg", "reinhard"), ("a.png", "none"), ("a.exr", "aces")]
)
def test_files_fit_as_well_as_arrays(tmp_path, name, curve):
    jaxrt.save(flat_target(), tmp_path / name, curve)  # with no curve, two of the three spheres clip
    assert_found(jaxrt.fit(LOST, tmp_path / name, LENS, max_samples=64))


@pytest.mark.parametrize(("quality", "orientation"), [(95, 1), (75, 6)])
def test_a_jpegs_spread_of_colour_does_not_pass_for_blur(tmp_path, quality, orientation):
    colors = {"near": [0.9, 0.02, 0.02], "middle": [0.02, 0.6, 0.05], "far": [0.05, 0.05, 0.9]}
    vivid = FLAT.replace({f"objects.{name}.material.radiance": color for name, color in colors.items()})
    codes, exif = np.rint(255 * to_display(picture(vivid, 1024, seed=7), "none")).astype(np.uint8), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(codes) if orientation == 6 else codes).save(tmp_path / "a.jpg", quality=quality, exif=exif)
    result = jaxrt.fit(vivid, tmp_path / "a.jpg", LENS, max_samples=256)
    assert_found(result)
    assert all(abs(result.values[k] - truth) < 2 * result.stderr[k] for k, truth in zip(LENS, (3, 0.2), strict=True))


def test_a_mask_hides_what_the_scene_lacks():
    spoiled, mask = flat_target().copy(), np.ones(flat_target().shape[:2], bool)
    spoiled[:48, 60:], mask[:48, 60:] = np.roll(flat_target(), 3, axis=1)[:48, 60:], False
    spoiled[70, 3] = np.nan
    assert_found(jaxrt.fit(LOST, spoiled, LENS, mask=mask, max_samples=64))


def test_lens_field_of_view_and_strength_together():
    lamp = "objects.far.material.radiance"
    result = jaxrt.fit(
        LOST.replace({"camera.vfov": 35, lamp: 0.3}), flat_target(), [*LENS, "camera.vfov", lamp], max_samples=256
    )
    assert_found(result)
    assert result.values["camera.vfov"] == pytest.approx(30, rel=1e-3)
    assert result.values[lamp] == pytest.approx([2] * 3, rel=5e-3)


def test_a_focal_stack_shares_its_f_number():
    camera = {
        "position": [0, 0, 0],
        "look_at": [0, 0, -1],
        "focal_length_mm": 200,
        "f_number": 1,
        "sensor_width_mm": 150,
    }
    photo = FLAT.replace({"camera": camera, "film.scale": 0.5})
    views = [jaxrt.View(picture(photo.replace({FOCUS: s}), 512), {FOCUS: s}) for s in (2, 5)]
    result = jaxrt.fit(photo.replace({"camera.f_number": 16, "film.scale": 1}), views, ["camera.f_number"])
    assert result.values["camera.f_number"] == pytest.approx(1, rel=0.02)


@pytest.mark.quick
def test_bounds_hold_and_are_noted():
    result = jaxrt.fit(LOST, flat_target(), LENS, bounds={APERTURE: (0.01, 0.15)}, max_samples=64)
    assert result.values[APERTURE] == pytest.approx(0.15)
    assert result.notes == ["camera.aperture ended at a bound"]
    assert result.misfit.cause == "bounds"
    assert result.stderr[APERTURE] > 0.05 / 2


def assert_covered(result, aperture=0.2):
    for key, truth in zip(LENS, (3, aperture), strict=True):
        assert abs(result.values[key] - truth) < 3 * result.stderr[key], key


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: 0.7 * x, "exposure"),
        (lambda x: x + 0.06, "black level"),
        (lambda x: x * [1.3, 1, 0.7], "white balance"),
        (lambda x: x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14), "tone curve"),
        (lambda x: np.roll(x, 2, axis=1), "alignment"),
        (lambda x: x[:, ::-1], "alignment (the target looks mirrored"),
        (lambda x: x[::-1], "alignment (the target looks upside down"),
        (lambda x: np.indices(x.shape)[1] // 16 % 2.0, "scene (the target hardly resembles it"),
    ],
)
def test_a_target_that_the_scene_cannot_make_is_a_poor_fit_with_its_cause(change, words):
    result = jaxrt.fit(LOST, change(flat_target()), LENS, max_samples=64)
    assert result.poor_fit
    assert not result.identifiable
    assert f"likely cause: {words}" in result.reasons[0]


def test_a_slight_misfit_widens_the_errors():
    result = jaxrt.fit(LOST, 0.97 * flat_target(), LENS)
    assert_found(result)
    assert_covered(result)
    assert result.stderr[APERTURE] < 0.004
    assert result.misfit.size == pytest.approx(0.03, abs=0.003)
    assert "likely cause: exposure" in result.notes[0]


def test_a_wrong_object_is_pointed_to():
    red = picture(FLAT.replace({"objects.near.material.radiance": [1, 0.5, 0.5]}), 256)
    result = jaxrt.fit(LOST, red, LENS, max_samples=64)
    assert result.poor_fit
    x, y = map(int, re.findall(r"\d+", result.misfit.advice))
    assert red[y, x, 0] > 1.5 * red[y, x, 1]


def test_the_view_at_fault_is_named():
    views = [jaxrt.View(gain * flat_target()) for gain in (1, 0.8, 1)]
    result = jaxrt.fit(FLAT, views, LENS, max_samples=64)
    assert (result.misfit.view, result.misfit.cause) == (1, "exposure")
    assert "a poor fit: views.1 differs" in result.reasons[0]
    assert_covered(result)


def chart(slant):
    across = 2 * np.array([np.cos(np.radians(slant)), 0, -np.sin(np.radians(slant))])
    squares = diffuse({"type": "checker", "even": 0.8, "odd": 0.1, "scale": 8})
    card = quad(([0, -0.6, -3] - across / 2).tolist(), across.tolist(), [0, 1.2, 0], squares)
    camera = AT_ORIGIN | {"vfov": 25, "aperture": 0.25, "focus_distance": 3}
    return scene([card], camera, (96, 72), bounces=1, environment=UNIT_SKY)


@pytest.mark.parametrize(("error", "poor"), [(3, True), (0.3, False)])
def test_a_chart_at_the_wrong_slant(error, poor):
    result = jaxrt.fit(chart(45 + error), picture(chart(45), 256, seed=4), LENS, max_samples=64)
    assert (result.poor_fit, result.misfit.cause) == (poor, "alignment")
    assert_covered(result, aperture=0.25)


@pytest.mark.parametrize(
    "noisy",
    [
        lambda x, random: random.poisson(100 * x) / 100,
        lambda x, random: x + ndimage.gaussian_filter(random.normal(0, 0.1, x.shape), (1, 1, 0)),
        lambda x, random: x + 20 * (random.random(x.shape) < 1e-4),
    ],
    ids=["shot", "correlated", "hot pixels"],
)
def test_noise_is_no_misfit(noisy):
    result = jaxrt.fit(FLAT, noisy(flat_target(), np.random.default_rng(0)), LENS, max_samples=64)
    assert result.identifiable
    assert result.misfit is None


def test_a_noisy_clipped_jpeg_stays_identifiable(tmp_path):
    noisy = flat_target() + np.random.default_rng(0).normal(0, 0.02, flat_target().shape)
    Image.fromarray(np.rint(255 * to_display(noisy, "none")).astype(np.uint8)).save(tmp_path / "a.jpg", quality=75)
    result = jaxrt.fit(FLAT, tmp_path / "a.jpg", LENS, max_samples=64)
    assert_found(result)
    assert_covered(result)


def test_align_mends_a_shift_and_a_gain():
    result = jaxrt.fit(LOST, 0.7 * np.roll(flat_target(), 2, axis=1), LENS, align=True, max_samples=64)
    assert_found(result)
    assert_covered(result)


CARD = scene(
    [quad([-0.6, -0.5, 0], [1.2, 0.2, 0], [0, 1, 0], emissive(1))],
    {"aperture": 0.4, "focus_distance": 3},
    size=(64, 64),
)


@pytest.mark.parametrize(
    ("truth", "free", "reason"),
    [
        (CARD, LENS, "can change together"),
        (CARD, [FOCUS], "another answer fits as well"),
        (CARD.replace({APERTURE: 0}), [FOCUS], "no measurable effect"),
    ],
)
def test_one_flat_card_cannot_determine_the_lens(truth, free, reason):
    result = jaxrt.fit(truth, picture(truth, 512, seed=3), free, max_samples=256)
    assert not result.identifiable
    assert reason in result.reasons[0]
    json.dumps(result.to_json(), allow_nan=False)


def test_a_colour_alone_is_found_but_not_with_the_light_on_it():
    sun = {"sun": {"type": "directional", "direction": [0, -1, 0], "irradiance": 3}}
    lit = scene([floor(diffuse([0.7, 0.3, 0])), sphere([0, 1, 0], 1, diffuse(0))], {"position": [0, 3, 4]}, lights=sun)
    color, target = "objects.o0.material.color", picture(lit, 1024)
    assert jaxrt.fit(lit.replace({color: 0.05}), target, [color]).values[color] == pytest.approx(
        [0.7, 0.3, 0], abs=0.005
    )
    assert not jaxrt.fit(lit, target, [color, "lights.sun.irradiance"], max_samples=64).identifiable


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"free": ["camera.apertur"]}, "did you mean 'camera.aperture'"),
        ({"free": ["objects.near.radius"]}, "objects.near.radius: cannot be fitted"),
        ({"free": []}, "free"),
        ({"bounds": {FOCUS: (5, 1)}}, "low below high"),
        ({"bounds": {"camera.vfov": (1, 5)}}, "is not free"),
        ({"target": np.ones((50, 128, 3))}, "not the shape of the film"),
        ({"target": np.full((96, 128, 3), 255, np.uint8)}, "every pixel is clipped"),
        ({"target": "missing.png"}, "missing.png: No such file"),
        ({"target": [jaxrt.View(np.ones((96, 128, 3)), {FOCUS: 2})]}, "all views share it"),
        ({"mask": np.ones((3, 4))}, "mask: is 4 × 3"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(jaxrt.InputError, match=message):
        jaxrt.fit(FLAT, **{"target": flat_target(), "free": LENS} | arguments)


FIT_FILE = """\
scene: scenes/start.json
free: [camera.focus_distance, camera.aperture]
views:
  - target: shot.png
    mask: mask.png
    set: {camera.vfov: 30}
"""


def test_the_command_writes_its_folder(tmp_path, monkeypatch, capsys):
    (tmp_path / "scenes").mkdir()
    (tmp_path / "scenes/start.json").write_text(json.dumps(LOST.replace({"camera.vfov": 50}).to_dict()))
    (tmp_path / "fit.yaml").write_text(FIT_FILE)
    jaxrt.save(flat_target(), tmp_path / "shot.png")
    Image.fromarray(np.indices((96, 128))[0] > 9).save(tmp_path / "mask.png")
    assert command("fit", tmp_path / "fit.yaml", "-o", tmp_path / "out").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "result.json",
        "convergence.png",
        "landscape.png",
        "comparison.png",
    }
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["identifiable"] is True
    assert result["values"] == pytest.approx({FOCUS: 3, APERTURE: 0.2}, rel=0.01)
    assert 0 < result["stderr"][FOCUS] < 0.03
    assert result["misfit"] is None

    jaxrt.save(0.7 * flat_target(), tmp_path / "shot.png")
    monkeypatch.chdir(tmp_path)
    run("fit fit.yaml -o dark --set max_samples=64")
    assert "likely cause: exposure" in capsys.readouterr().out
    result = json.loads((tmp_path / "dark/result.json").read_text())
    assert (result["identifiable"], result["poor_fit"], result["misfit"]["cause"]) == (False, True, "exposure")

    (tmp_path / "fit.yaml").write_text(FIT_FILE.replace("camera.aperture", "camera.aperure"))
    assert run("check fit.yaml") == 2
    assert "fit.yaml:2: camera.aperure" in capsys.readouterr().err
