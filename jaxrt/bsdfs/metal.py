"""A mirror or a rough metal, whose reflectance is the same at every angle."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrt.bsdfs.bsdf import BSDF, NOTHING, BSDFSample, BSDFValue, Incidence, Lobe, Specular, parameter, switch
from jaxrt.bsdfs.microfacet import GGX, Smooth, alpha_of, reflection
from jaxrt.core.arrays import xp
from jaxrt.core.optics import reflect
from jaxrt.core.record import record
from jaxrt.core.vector import Pair, Vec
from jaxrt.sampling.proxy import MID_GREY, ProxyLobes


def aspect_of(anisotropy: Any) -> Any:
    """Burley's mapping (2012), which makes a highlight at most ten times as long as it is wide."""
    return (1 - 0.9 * abs(anisotropy)) ** xp.where(anisotropy > 0, -0.5, 0.5)


@record
class Metal(BSDF, kind="metal"):
    color: Vec = parameter("color")
    alpha: Array = parameter("roughness", alpha_of)
    aspect: Array = parameter("anisotropy", aspect_of)
    rough: bool = switch("roughness")
    brushed: bool = switch("anisotropy")

    @property
    def lobes(self) -> Lobe:
        return (Lobe.GLOSSY | Lobe.ANISOTROPIC if self.brushed else Lobe.GLOSSY) if self.rough else Lobe.SPECULAR

    @property
    def _facets(self) -> GGX:
        return GGX(self.alpha, self.aspect if self.brushed else None)

    def evaluate(self, at: Incidence, wi: Vec) -> BSDFValue:
        if not self.rough:
            return NOTHING
        value, pdf = reflection(self._facets, at.wo, wi)
        return BSDFValue(self.color * value, pdf)

    def sample(self, at: Incidence, u_lobe: Array, u: Pair) -> BSDFSample:
        facets = self._facets if self.rough else Smooth()
        normal = facets.sample(at.wo, u)
        wi = reflect(at.wo, normal)
        pdf = jnp.where(wi.z > 0, facets.density(at.wo, normal) / 4, 0.0)
        return BSDFSample(wi, self.color * facets.masking(wi), pdf)

    def proxy(self, at: Incidence) -> ProxyLobes:
        if not self.rough:
            return super().proxy(at)
        widest = self.alpha * jnp.maximum(self.aspect, 1 / self.aspect) if self.brushed else self.alpha
        return ProxyLobes(gloss=MID_GREY, alpha=widest)

    def specular(self, at: Incidence) -> Specular | None:
        return None if self.rough else Specular(self.color, True)
