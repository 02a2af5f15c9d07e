"""The principled and conductor materials, discs and cylinders, and what maps do to a surface."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from helpers import UNIT_SKY, assert_matches_differences, diffuse, emissive, floor, picture, quad, scene, sphere
from test_sampling import COUNT, GREY, U, directions_p_value, outgoing

from jaxrt.bsdfs.bsdf import Incidence
from jaxrt.bsdfs.conductor import Conductor, complex_fresnel
from jaxrt.bsdfs.principled import Principled
from jaxrt.core.vector import ONE, ZERO, Frame, Ray, Vec
from jaxrt.lights.cylinder import CylinderLight
from jaxrt.lights.target import Target
from jaxrt.shapes.cylinder import Cylinder

FORMS = {
    "rough": {"rough": True},
    "smooth": {},
    "coated sheet": {"rough": True, "transmits": True, "coated": True},
}


def principled(color, metallic, roughness, form):
    return Principled(color, metallic, roughness, 0.04, 1.0, None, 0.6, 0.8, 0.7, **FORMS[form])


@jax.jit
def sampled(bsdf, wo):
    sample = bsdf.sample(Incidence(wo, True), U[2], U[:2])
    return sample, bsdf.evaluate(Incidence(wo, True), sample.wi)


@pytest.mark.parametrize("form", [*FORMS, "beckmann"])
def test_samples_follow_the_density(form):
    brushed = Conductor(GREY, 0.5, 1.4, True, True, ONE, ONE * 3, True)
    bsdf, at = principled(GREY, 0.3, 0.75, form) if form in FORMS else brushed, Incidence(outgoing(65), True)
    sample, value = jax.device_get(sampled(bsdf, at.wo))
    kept = (sample.pdf > 0) & np.isfinite(sample.pdf)
    assert directions_p_value(sample.wi, lambda wi: bsdf.evaluate(at, wi).pdf, kept) > 1e-3
    assert np.isclose(value.value.x[kept] / value.pdf[kept], sample.weight.x[kept], rtol=0.01).mean() > 0.999


@pytest.mark.parametrize("form", FORMS)
def test_a_white_principled_surface_keeps_all_its_light(form):
    for metallic, roughness, degrees in (1, 1, 0), (1, 0.45, 80), (0, 0.9, 60), (0, 0.15, 87), (0.5, 0.65, 35):
        sample, _ = jax.device_get(sampled(principled(ONE, float(metallic), float(roughness), form), outgoing(degrees)))
        assert np.where(sample.pdf > 0, sample.weight.x, 0).mean() == pytest.approx(1, abs=0.005)


def test_a_principled_surface_is_reciprocal():
    bsdf, a, b = principled(GREY, 0.4, 0.5, "rough"), outgoing(20), outgoing(-70)
    f = jax.jit(lambda wo, wi: bsdf.evaluate(Incidence(wo, True), wi).value.x / wi.z)
    assert float(f(a, b)) == pytest.approx(float(f(b, a)), rel=1e-4)


@pytest.mark.few_samples
def test_a_principled_colour_has_its_derivative():
    ball = sphere([0, 0, 0], 1, {"type": "principled", "metallic": 0.6, "roughness": 0.9})
    lit = scene([ball], size=(6, 6), environment=UNIT_SKY)
    assert_matches_differences(lit, "objects.o0.material.color", 0.6, 0.05, 1024)


def test_a_conductor_reflects_as_fresnel_has_it():
    cosine, index = np.linspace(0.01, 1, 9), 0.2 + 3.9j
    g = np.sqrt(index**2 - 1 + cosine**2)
    s, p = (cosine - g) / (cosine + g), (index**2 * cosine - g) / (index**2 * cosine + g)
    np.testing.assert_allclose(complex_fresnel(cosine, 0.2, 3.9), (abs(s) ** 2 + abs(p) ** 2) / 2, rtol=1e-5)


@pytest.mark.few_samples
def test_a_cylinder_light_samples_what_rays_hit():
    height, turn = (np.arange(COUNT) + 0.5) / COUNT * 2 - 1, np.arange(COUNT) * np.pi * (3 - 5**0.5)
    even = Vec(*np.float32([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height]))

    @jax.jit
    def measured(shape, u, even):
        def inverse_pdf(w):
            normal = shape.patch(w * (distance := shape.intersect(Ray(ZERO, w)))).normal
            hit = SimpleNamespace(distance=distance, normal=normal, front=(normal.dot(w) < 0) & (distance < np.inf))
            return light.inverse_pdf(Ray(ZERO, w), hit)

        sample, everywhere = (light := CylinderLight(shape)).sample(ZERO, u[:2]), Target(ONE * 2, 9.0, ZERO)
        flux = light.emit(everywhere, u[:2], (u[2], u[2, ::-1])).flux
        return sample.weight, inverse_pdf(sample.direction), inverse_pdf(even), flux

    for capped in 0.0, 1.0:
        shape = Cylinder(
            Vec(0.9, -0.5, 0.6), Frame(Vec(0.8, 0.0, -0.6), Vec(0.0, 1.0, 0.0), Vec(0.6, 0.0, 0.8)), 0.5, 0.4, capped
        )
        weight, found, seen, flux = jax.device_get(measured(shape, U, even))
        assert weight.mean() == pytest.approx(4 * np.pi * np.isfinite(seen).mean(), rel=0.01)
        assert np.isclose(weight, found, rtol=0.01).mean() > 0.98
        assert flux.mean() == pytest.approx(np.pi**2 * (0.8 + 0.5 * capped), rel=0.02)


@pytest.mark.few_samples
def test_cut_outs_pass_their_share_of_a_lamp_that_is_cut_out_too():
    holes = {"opacity": {"type": "checker", "even": 0.9, "odd": 0.1, "scale": 2}, "opacity_cutoff": 0.5}
    lamp = {"type": "disc", "center": [0, 2, 0], "normal": [0, -1, 0], "radius": 1, "material": emissive(5) | holes}
    veil = quad([-9, 1, -9], [18, 0, 0], [0, 0, 18], diffuse(0) | {"opacity": 0.25})
    lit = scene([floor(diffuse(1)), lamp, veil], {"position": [0, 0.5, 0.1], "vfov": 1}, (4, 4), bounces=1)
    assert picture(lit, 2048).mean() == pytest.approx(5 / (1 + 2**2) * 0.5 * 0.75, rel=0.02)


@pytest.mark.few_samples
def test_maps_tilt_normals_and_each_side_of_a_double_face_shows():
    tilted = diffuse(1) | {"normal_map": {"type": "image", "pixels": np.full((1, 1, 3), [0.64, 0.98, 0.86])}}
    ramp = {"type": "image", "pixels": np.linspace(0, 1, 5)[None, :, None] * np.ones(3), "scale": [0.8, 1]}
    corners = {"type": "mesh", "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "uvs": [[0, 0], [1, 0], [0, 1]]}
    sides = {"faces": [[0, 1, 2], [0, 2, 1]], "materials": {"back": diffuse(0.2)}, "face_materials": [-1, 0]}
    objects = [
        quad([0, 0, 0], [1, 0, 0], [0, 1, 0], tilted),
        quad([2, 0, 0], [2, 0, 0], [0, 1, 0], diffuse(1) | {"bump_map": ramp, "bump_height": 1.5}),
        corners | {"faces": [[0, 1, 2]], "material": tilted, "scale": [-1, 1, 1], "translate": [6, 0, 0]},
        corners | sides | {"material": diffuse(0.7), "translate": [8, 0, 0]},
    ]
    x, z = np.float32([[0.4, 0.4, 2.8, 5.6, 8.4, 8.4], [1, -1, 1, 1, 1, -1]])

    def look(world, x, z):
        hit = world.intersect(Ray(Vec(x, 0.4, z) - mapped.parts["origin"], Vec(0 * x, 0 * x, -z)))
        return hit.shading_normal.stacked(), world.albedo_at(hit).x

    normals, albedos = jax.jit(jax.vmap(look, (None, 0, 0)))((mapped := scene(objects)).world.objects, x, z)
    n = np.array([0.28, 0.96, 0.72]) / np.sqrt(1 + 0.72**2)
    np.testing.assert_allclose(normals, [n, -n, [-0.6, 0, 0.8], n * [-1, 1, 1], [0, 0, 1], [0, 0, -1]], atol=1e-4)
    np.testing.assert_allclose(albedos[4:], [0.7, 0.2])


@pytest.mark.parametrize("way", ["direct", "through a pane", "off a mirror", "sky"])
def test_a_self_shadowing_map_dims_light_by_smiths_term(way):
    tilt, slant = np.radians([60, 75])
    normals = {"type": "image", "pixels": np.full((1, 1, 3), [np.sin(tilt), 0, np.cos(tilt)]) / 2 + 0.5}
    mapped = quad([-1, 0, 1], [2, 0, 0], [0, 0, -2], diffuse(1) | {"normal_map": normals, "self_shadowing": True})

    def radiance(slant, turn=0):
        cosine = np.cos(tilt) * np.cos(slant) + np.sin(tilt) * np.sin(slant) * np.cos(turn)
        return np.maximum(cosine, 0) / np.pi * 2 / (1 + np.sqrt(1 + (np.tan(tilt) * np.tan(slant)) ** 2 / 8))

    mirrored, wall = way == "off a mirror", ([2, -1, -3], [0, 0, 6], [0, 4, 0])
    sun = {"type": "directional", "direction": [np.sin(slant) * (1 if mirrored else -1), -np.cos(slant), 0]}
    objects, light, expected = [mapped], {"lights": {"sun": sun | {"irradiance": 1}}}, radiance(slant)
    if way == "sky":
        slants, turns = np.meshgrid((np.arange(200) + 0.5) * np.pi / 400, np.arange(200) * np.pi / 100)
        light, expected = {"environment": UNIT_SKY}, (radiance(slants, turns) * np.sin(slants)).mean() * np.pi**2
    elif mirrored:  # the slope faces away from the sun itself
        objects.append(quad(*wall, {"type": "metal", "color": 1, "roughness": 0}))
    elif way == "through a pane":
        objects.append(quad(*wall, {"type": "glass", "thin": True, "ior": 1.0001}))
    lit = scene(objects, {"position": [0.1, 3, 0], "vfov": 5}, (4, 4), 1 + (len(objects) > 1), caustics="auto", **light)
    assert picture(lit, 256).mean() == pytest.approx(expected, rel=0.01)
