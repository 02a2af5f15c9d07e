"""Arrays in place of files, reading values by key, and what an edit refits."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ASSETS, UNIT_SKY, compilations, diffuse, emissive, floor, picture, quad, refusal, scene, sphere

import jaxrt

pytestmark = pytest.mark.few_samples

RANDOM = np.random.default_rng(0)
TEXTURE, SKY, MASK = (RANDOM.random(shape, np.float32) for shape in ((4, 6, 3), (8, 16, 3), (9, 9)))
DEPTH = np.where(np.arange(16) < 8, 2, 5) * np.ones((16, 1), np.float32)
VERTICES = np.array([[0, 0.9, 0], [-0.8, -0.5, 0.5], [0.8, -0.5, 0.5], [0, -0.5, -0.8]])
FACES = np.array([[0, 1, 2], [0, 2, 3], [0, 3, 1], [1, 3, 2]])
KEYS = {
    "objects.o0.material.color.pixels": TEXTURE,
    "objects.o1.vertices": VERTICES,
    "objects.o1.faces": FACES,
    "environment.pixels": SKY,
    "camera.aperture_image": MASK,
}


def studio(texture, vertices, faces, sky, mask, /, **files):
    wall = quad(
        [-2, -2, -1], [4, 0, 0], [0, 4, 0], diffuse({"type": "image"} | files.get("texture", {"pixels": texture}))
    )
    solid = {"type": "mesh", "material": diffuse(0.7) | {"radiance": 0.5}, "smooth": True}
    solid |= files.get("mesh", {"vertices": vertices, "faces": faces})
    environment = {"type": "image"} | files.get("sky", {"pixels": sky})
    return scene(
        [wall, solid], {"aperture": 0.8, "aperture_image": mask, "vfov": 70}, bounces=2, environment=environment
    )


def assert_alike(a, b, share=0.97):
    """Rounding can send a rare path another way."""
    assert np.isclose(a, b, rtol=2e-3, atol=1e-4).mean() > share


def assert_same_light(a, b):
    """For two sets of random numbers."""
    np.testing.assert_allclose(*(np.asarray(x).reshape(4, 4, 4, 4, 3).mean((1, 3)) for x in (a, b)), rtol=0.05)


@pytest.fixture
def from_files(tmp_path):
    for name, array in (("texture", TEXTURE), ("sky", SKY), ("mask", MASK)):
        np.save(tmp_path / f"{name}.npy", array)
    lines = [f"v {x} {y} {z}\n" for x, y, z in VERTICES] + [f"f {a} {b} {c}\n" for a, b, c in FACES + 1]
    (tmp_path / "mesh.obj").write_text("".join(lines))
    files = {name: {"file": tmp_path / f"{name}.npy"} for name in ("texture", "sky")}
    return studio(*[None] * 4, tmp_path / "mask.npy", mesh={"file": tmp_path / "mesh.obj"}, **files)


def test_arrays_give_the_picture_that_files_do(from_files):
    assert_alike(picture(studio(*map(jnp.asarray, KEYS.values())), 16), picture(from_files, 16))
    for key, array in KEYS.items():
        np.testing.assert_allclose(from_files[key], array, rtol=1e-6)
    halved = {key: array / 2 for key, array in KEYS.items() if "faces" not in key}
    assert_alike(picture(from_files.replace(halved), 16), picture(studio(*KEYS.values()).replace(halved), 16))


def test_arrays_can_be_traced_and_mapped(from_files):
    batch = {key: np.stack([array, array if "faces" in key else array[::-1] * 0.8]) for key, array in KEYS.items()}
    by_replace = jax.vmap(lambda values: jaxrt.render(from_files.replace(values), 256))(batch)
    for number, image in enumerate(by_replace):
        assert_same_light(image, picture(studio(*(array[number] for array in batch.values())), 256))
    assert_same_light(jax.jit(lambda *arrays: jaxrt.render(studio(*arrays), 256))(*KEYS.values()), by_replace[0])


def test_a_traced_array_can_add_what_the_scene_lacks():
    plain = scene([sphere([0, 0, -9], 0.3, emissive(9))], {"aperture": 2})
    traced = jax.jit(lambda mask: jaxrt.render(plain.replace({"camera.aperture_image": mask})))(MASK)
    assert_alike(traced, picture(plain.replace({"camera.aperture_image": MASK})), 0.9)


def test_a_photograph_from_arrays():
    colors = RANDOM.random((16, 16, 3), np.float32)
    photo = jaxrt.load({"objects": {"photo": {"type": "rgbd", "color": colors, "depth": DEPTH}}})
    assert photo.film.size == (16, 16)
    np.testing.assert_allclose(picture(photo, 4096), colors, atol=0.03)
    np.testing.assert_allclose(jaxrt.render_layers(photo, "depth")["depth"], DEPTH, rtol=1e-4)
    blurred = photo.replace({"camera.aperture": 0.5, "camera.focus_distance": 2})
    for depth in (DEPTH[:, ::-1], np.float32(3)):
        values = {"objects.photo.depth": depth, "objects.photo.color": colors[::-1]}
        assert_alike(jax.jit(lambda v: jaxrt.render(blurred.replace(v)))(values), picture(blurred.replace(values)))


def test_a_lens_table_from_arrays():
    filed = scene([sphere([0.3, 0, 0], 0.5, emissive(1))], {"lens": {"file": next(ASSETS.glob("*.dat"))}})
    columns = filed["camera.lens"]
    del columns["file"]
    given = filed.replace({"camera.lens": columns})
    assert not given.sources
    np.testing.assert_array_equal(picture(given), picture(filed))
    longer = columns["radii"] * 1.1
    traced = jax.jit(lambda radii: jaxrt.render(filed.replace({"camera.lens.radii": radii})))(longer)
    np.testing.assert_allclose(traced, picture(given.replace({"camera.lens.radii": longer})), atol=0.05)
    assert traced.mean() > 1.1 * picture(filed).mean()
    assert "forms no image" in refusal(given.replace, {"camera.lens.radii": 0 * longer})


@pytest.mark.quick
@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("environment.pixels", SKY[..., 0], "(height, width, 3), not (8, 16)"),
        ("environment.pixels", SKY * np.nan, "NaN"),
        ("camera.aperture_image", MASK * 0, "all black"),
        ("objects.o1.faces", FACES + 1, "must count 4 vertices from 0"),
        ("objects.o1.faces", FACES + 2**32, "must count 4 vertices from 0"),
        ("objects.o1.faces", FACES * 0.5, "whole numbers"),
        ("objects.o1.vertices", VERTICES * [1, 0, 0], "any area"),
        ("objects.o1.normals", VERTICES[:3], "a row for each vertex"),
        ("camera.aperture", -1, "at least 0"),
        ("camera.look_at", [0, 0, 4], "must differ"),
    ],
)
def test_a_bad_value_is_named(key, value, cause):
    message = refusal(studio(*KEYS.values()).replace, {key: value})
    assert key in message
    assert cause in message


@pytest.mark.quick
def test_a_scene_keeps_its_own_copy():
    sky = SKY.copy()
    loaded = scene(environment={"type": "image", "pixels": sky})
    sky[:] = 0
    np.testing.assert_array_equal(loaded["environment.pixels"], SKY)
    with pytest.raises(ValueError, match="read-only"):
        loaded["environment.pixels"][0] = 0


def test_values_by_key():
    paint = {"paint": diffuse([0.1, 0.2, 0.3])}
    loaded = scene([sphere([0, 0, 0], 1, "paint")], {"focus_on": "o0"}, materials=paint)
    assert loaded["camera.focus_distance"] == pytest.approx(3)
    assert (loaded["camera.vfov"], loaded["render.samples"], loaded["film.filter"]) == (40, 64, "box")
    assert (loaded["objects.o0.material"], loaded["camera.vignetting"]) == ("paint", None)
    np.testing.assert_array_equal(loaded["objects.o0.material.color"], [0.1, 0.2, 0.3])
    assert loaded.replace({"camera.focus_on": None})["camera.focus_distance"] == 4
    assert loaded.replace({"camera.focus_distance": 2})["camera.focus_on"] is None
    assert jax.jit(lambda x: loaded.replace({"objects.o0.radius": x})["camera.focus_distance"])(2.0) == pytest.approx(2)
    assert "camera.vfov" in loaded
    assert "camera.vignetting" not in loaded
    with pytest.raises(KeyError, match="did you mean 'aperture'"):
        loaded["camera.apertur"]


def test_every_key_can_be_set_to_its_own_value(from_files):
    expected = picture(from_files, 4)
    assert KEYS.keys() < set(from_files.keys())
    for key in from_files:
        assert_alike(picture(from_files.replace({key: from_files[key]}), 4), expected, 0.9)


def crowd(count):
    places = np.random.default_rng(1).uniform(-2, 2, (count, 3))
    balls = [sphere(place, 0.5 / count**0.5, "glass" if i == 1 else "paint") for i, place in enumerate(places)]
    materials = {"paint": diffuse(0.6), "glass": {"type": "glass"}}
    return scene(balls, {"aperture": 0.1}, bounces=2, materials=materials, environment=UNIT_SKY)


@pytest.mark.quick
@pytest.mark.parametrize("name", ["depth_of_field", "glass_ball", "propeller", "double_gauss", "pool", "night_bokeh"])
def test_any_run_of_edits_gives_the_scene_that_loading_would(name):
    random, edited, changes = np.random.default_rng(2), jaxrt.load(f"example:{name}"), {}
    for key in random.choice(list(edited.description.slots), 25):
        value = edited[key] * random.uniform(0.8, 1) + 0.001
        edited, changes[key] = edited.replace({key: value}), value
    (ours, structure), (theirs, expected) = (
        jax.tree.flatten(s) for s in (edited, jaxrt.load(f"example:{name}", changes))
    )
    assert structure == expected
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.quick
def test_an_edit_refits_only_what_depends_on_it():
    def refitted(values):
        return {name for name, part in many.replace(values).parts.items() if part is not many.parts[name]}

    many = crowd(200)
    assert refitted({"camera.aperture": 0.2}) == {"camera"}
    assert refitted({"materials.paint.color": 0.1}) == {"materials", "objects"}
    assert refitted({"objects.o7.center": [0, 0, 0]}) == {"bounds", "geometry", "objects"}
    assert refitted({"render.seed": 3}) == set()


def test_a_traced_scene_carries_its_bvh_and_refits_it():
    def moved(given, center):
        return jaxrt.render(given.replace({"objects.o7.center": center, "objects.o7.radius": 0.8}), 16)

    many, center = crowd(200), np.array([0.5, 0, 2.5])
    assert_alike(jax.jit(moved)(many, center), moved(many, center))
    assert abs(moved(many, center) - picture(many, 16)).mean() > 0.1
    module = jax.export.export(jax.jit(moved), platforms=["cuda"])(many, center).mlir_module()
    assert "callback" not in module
    assert "xla_cpu" not in module


def test_scenes_of_one_structure_stack():
    scenes = [studio(*KEYS.values()), studio(TEXTURE / 2, VERTICES[::-1] * 0.7, FACES, SKY * 2, MASK.T)]
    stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *scenes)
    for image, one in zip(jax.vmap(lambda s: jaxrt.render(s, 16))(stack), scenes, strict=True):
        assert_alike(image, picture(one, 16))
    assert "jax.vmap" in refusal(jaxrt.render, stack)


@pytest.mark.quick
def test_new_arrays_of_the_same_shape_never_recompile():
    loaded = studio(*KEYS.values())
    picture(loaded, 1)
    with compilations() as seen:
        picture(loaded.replace({key: array[::-1] for key, array in KEYS.items()}), 1)
    assert not seen


def test_the_seed_can_be_a_key():
    lit = scene(
        [floor(diffuse(0.5)), sphere([0, 0.5, 0], 0.5, diffuse(0.5))], {"position": [0, 1, 4]}, environment=UNIT_SKY
    )
    keys = jax.random.split(jax.random.key(0))
    first, second = jax.vmap(lambda key: jaxrt.render(lit, 2, key))(keys)
    assert_alike(first, picture(lit, 2, keys[0]))
    assert_alike(second, picture(lit, 2, jax.random.key_data(keys[1])))
    assert (first != second).mean() > 0.1
