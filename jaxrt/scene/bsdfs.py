"""How each kind of material scatters, in a shading frame where `wo`, toward the viewer, has z > 0.

All kinds read the same `Surface`, so that the work they have in common is compiled only once.
"""

from typing import Protocol

import jax.numpy as jnp
from jax import Array

from jaxrt.core.optics import fresnel, reflect, refract
from jaxrt.core.record import record, select, static
from jaxrt.core.vector import Pair, Real, Vec
from jaxrt.sampling.warps import cosine_hemisphere, cosine_hemisphere_pdf
from jaxrt.scene.microfacet import GGX, Smooth


@record
class Surface:
    """A material's values at one hit."""

    color: Vec
    alpha: Array
    ior: Array
    mean_transmittance: Array  # of a smooth coat of that index, under uniform light
    front: Array

    def facets(self, rough: bool) -> GGX | Smooth:
        return GGX(self.alpha) if rough else Smooth()


@record
class Response:
    """A factor on light, `color * tinted + white`, and the density of sampling its direction."""

    tinted: Real
    white: Real
    pdf: Real  # infinite for a perfectly sharp lobe

    def on(self, surface: Surface) -> Vec:
        return surface.color * self.tinted + self.white


NOTHING = Response(0.0, 0.0, 0.0)


@record
class Scatter:
    direction: Vec
    weight: Response  # BSDF × cosine / pdf, less `gain`
    gain: Real = 1.0  # refraction's squeeze on radiance, 1 / eta²


class BSDF(Protocol):
    def evaluate(self, surface: Surface, wo: Vec, wi: Vec) -> Response:
        """BSDF × cosine. Sharp lobes add nothing."""
        ...

    def sample(self, surface: Surface, wo: Vec, u_lobe: Array, u: Pair) -> Scatter: ...


@record
class Diffuse:
    def evaluate(self, surface: Surface, wo: Vec, wi: Vec) -> Response:
        pdf = cosine_hemisphere_pdf(wi)
        return Response(pdf, 0.0, pdf)

    def sample(self, surface: Surface, wo: Vec, u_lobe: Array, u: Pair) -> Scatter:
        wi = cosine_hemisphere(u)
        return Scatter(wi, Response(1.0, 0.0, cosine_hemisphere_pdf(wi)))


@record
class Metal:
    rough: bool = static()

    def evaluate(self, surface: Surface, wo: Vec, wi: Vec) -> Response:
        if not self.rough:
            return NOTHING
        facets = GGX(surface.alpha)
        pdf = jnp.where(wi.z > 0, facets.density(wo, (wo + wi).normalized()) / 4, 0.0)
        return Response(pdf * facets.masking(wi), 0.0, pdf)

    def sample(self, surface: Surface, wo: Vec, u_lobe: Array, u: Pair) -> Scatter:
        facets = surface.facets(self.rough)
        normal = facets.sample(wo, u)
        wi = reflect(wo, normal)
        return Scatter(wi, Response(jnp.where(wi.z > 0, facets.masking(wi), 0.0), 0.0, facets.density(wo, normal) / 4))


@record
class Glass:
    """A dielectric boundary; when rough, the model of Walter et al. (2007)."""

    rough: bool = static()

    def evaluate(self, surface: Surface, wo: Vec, wi: Vec) -> Response:
        if not self.rough:
            return NOTHING
        facets, eta, reflects = GGX(surface.alpha), self._eta(surface), wi.z > 0
        normal = (wo + wi * jnp.where(reflects, 1.0, eta)).normalized()
        normal = normal * jnp.where(normal.z < 0, -1.0, 1.0)
        cos_o, cos_i = wo.dot(normal), wi.dot(normal)
        reflectance, _ = fresnel(cos_o, eta)
        share = jnp.where(reflects, reflectance / 4, (1 - reflectance) * self._refraction_jacobian(cos_o, cos_i, eta))
        pdf = jnp.where((cos_o > 0) & (cos_i * wi.z > 0), facets.density(wo, normal) * share, 0.0)
        value = pdf * facets.masking(wi)
        return Response(jnp.where(reflects, 0.0, value * (1 / eta) ** 2), jnp.where(reflects, value, 0.0), pdf)

    def sample(self, surface: Surface, wo: Vec, u_lobe: Array, u: Pair) -> Scatter:
        facets, eta = surface.facets(self.rough), self._eta(surface)
        normal = facets.sample(wo, u)
        cos_o = wo.dot(normal)
        reflectance, cos_t = fresnel(cos_o, eta)
        reflects = u_lobe < reflectance
        wi = select(reflects, reflect(wo, normal), refract(wo, normal, eta, cos_t))
        pdf = facets.density(wo, normal)
        if self.rough:
            pdf *= jnp.where(
                reflects, reflectance / 4, (1 - reflectance) * self._refraction_jacobian(cos_o, -cos_t, eta)
            )
        tinted = jnp.where(~reflects & (wi.z < 0), facets.masking(wi), 0.0)
        white = jnp.where(reflects & (wi.z > 0), facets.masking(wi), 0.0)
        return Scatter(wi, Response(tinted, white, pdf), jnp.where(reflects, 1.0, (1 / eta) ** 2))

    def _eta(self, surface: Surface) -> Array:
        return jnp.where(surface.front, surface.ior, 1 / surface.ior)

    def _refraction_jacobian(self, cos_o: Array, cos_i: Array, eta: Array) -> Array:
        """Solid angle of normals for each of refracted directions, times `cos_o`."""
        return cos_o * abs(cos_i) * eta * eta / (cos_o + eta * cos_i) ** 2


@record
class Plastic:
    """A clear coat over a diffuse base, which gets the light that the coat lets in and out."""

    rough: bool = static()

    def evaluate(self, surface: Surface, wo: Vec, wi: Vec) -> Response:
        passes_out, passes_in = (1 - fresnel(abs(w.z), surface.ior)[0] for w in (wo, wi))
        base_pdf, coat_chance = cosine_hemisphere_pdf(wi), self._coat_chance(surface, wo)
        base = base_pdf * passes_out * passes_in / surface.mean_transmittance
        if not self.rough:
            return Response(base, 0.0, (1 - coat_chance) * base_pdf)
        coat = Metal(rough=True).evaluate(surface, wo, wi)
        reflectance, _ = fresnel(wo.dot((wo + wi).normalized()), surface.ior)
        return Response(base, coat.tinted * reflectance, coat_chance * coat.pdf + (1 - coat_chance) * base_pdf)

    def sample(self, surface: Surface, wo: Vec, u_lobe: Array, u: Pair) -> Scatter:
        coat_chance = self._coat_chance(surface, wo)
        coat, on_coat = Metal(self.rough).sample(surface, wo, u_lobe, u), u_lobe < coat_chance
        wi = select(on_coat, coat.direction, cosine_hemisphere(u))
        value = self.evaluate(surface, wo, wi)
        inverse = jnp.where(value.pdf > 0, 1 / value.pdf, 0.0)
        weight = Response(value.tinted * inverse, value.white * inverse, value.pdf)
        if not self.rough:
            mirrored = Response(0.0, fresnel(abs(wo.z), surface.ior)[0] / coat_chance, coat.weight.pdf)
            weight = select(on_coat, mirrored, weight)
        return Scatter(wi, weight)

    def _coat_chance(self, surface: Surface, wo: Vec) -> Array:
        """More than the coat's share of the energy, since highlights are where the noise is."""
        return 0.2 + 0.7 * fresnel(abs(wo.z), surface.ior)[0]
