"""Reading pictures back to linear radiance, with what their encoding has lost."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxrt.errors import Fault, InputError
from jaxrt.io.pictures import TONE_RECORD
from jaxrt.io.tone import CURVES, to_linear

MOST_PIXELS = 2**26
JPEG_WHITE = 250 / 255  # compression ripples a clipped area down to about here


@dataclass(frozen=True)
class Picture:
    """Each array is (height, width, 3)."""

    linear: np.ndarray
    valid: np.ndarray  # False where clipped, transparent or not finite
    quantum: np.ndarray  # the radiance between neighbouring codes; 0 for floating point

    @staticmethod
    def of(array: Any, curve: str = "none", white: float = 1.0) -> "Picture":
        """Floats are linear; uint8 and uint16 are sRGB. Grey and alpha channels are understood."""
        array = np.asarray(array)
        coded = array.dtype in (np.uint8, np.uint16)
        if not (coded or array.dtype.kind in "fb"):
            raise ValueError(f"a picture holds floats, uint8 or uint16, not {array.dtype}")
        if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
            raise ValueError(f"a picture has the shape (height, width, 3), not {array.shape}")
        top = np.iinfo(array.dtype).max if coded else 1
        channels = np.atleast_3d(array).astype(np.float32) / top
        opaque = channels[..., -1:] >= 1 if channels.shape[2] in (2, 4) else True
        rgb = channels[..., [0, 1, 2] if channels.shape[2] > 2 else [0, 0, 0]]
        if not coded:
            finite = np.isfinite(rgb)
            return Picture(np.where(finite, rgb, 0), finite & opaque, np.zeros_like(rgb))
        quantum = to_linear(rgb + 0.5 / top, curve) - to_linear(rgb - 0.5 / top, curve)
        return Picture(to_linear(rgb, curve), (rgb < white) & opaque, quantum)


def read_picture(path: Path) -> Picture:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(Fault(f"a picture's name must end in one of {', '.join(_READERS)}", file=str(path)))
    try:
        path.open("rb").close()
        return reader(path)
    except Exception as error:  # each library has its own exceptions for a damaged file
        cause = getattr(error, "strerror", None) or f"cannot read this picture: {error}"
        raise InputError(Fault(cause, file=str(path))) from None


def _check_size(height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise ValueError(f"{width} × {height} pixels is over the limit of {MOST_PIXELS:,}")


def _read_display(path: Path) -> Picture:
    import imagecodecs
    from PIL import Image, ImageOps

    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), Image.open(path) as image:
        _check_size(image.height, image.width)
        if image.format == "PNG":  # Pillow would drop the low 8 of 16 bits
            curve, pixels, white = image.info.get(TONE_RECORD), imagecodecs.png_decode(path.read_bytes()), 1.0
        else:
            curve = image.info.get("comment", b"").decode("latin-1").partition(f"{TONE_RECORD}=")[2]
            pixels, white = ImageOps.exif_transpose(image).convert("RGB"), JPEG_WHITE
    if curve and curve not in CURVES:
        raise ValueError(f"it records an unknown tone curve, {curve!r}")
    return Picture.of(pixels, curve or "none", white)


def _read_exr(path: Path) -> Picture:
    import OpenEXR

    low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
    _check_size(int(high[1]) - int(low[1]) + 1, int(high[0]) - int(low[0]) + 1)
    channels = OpenEXR.File(str(path)).channels()
    name = next((name for name in ("RGB", "RGBA", "Y") if name in channels), None)
    if name is None:
        raise ValueError(f"it has no RGB or Y channels, only {', '.join(channels)}")
    return Picture.of(np.atleast_3d(channels[name].pixels)[..., :3])  # a renderer's alpha is coverage, not validity


def _read_npy(path: Path) -> Picture:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    _check_size(*(*array.shape, 1, 1)[:2])
    return Picture.of(array)


_READERS = {".png": _read_display, ".jpg": _read_display, ".jpeg": _read_display, ".exr": _read_exr, ".npy": _read_npy}
