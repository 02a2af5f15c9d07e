"""Reading pictures back to linear radiance, with what their encoding has lost."""

import io
import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxrt.io.files import reading
from jaxrt.io.pictures import TONE_RECORD
from jaxrt.io.tone import CURVES, to_linear

MOST_BYTES, MOST_PIXELS = 2**31, 2**27
_DEPTHS = ("depth", "Z", "Y", "R", "V", "RGB", "RGBA")
JPEG_WHITE = 250 / 255  # compression ripples a clipped area down to about here


@dataclass(frozen=True)
class Coded:
    """Pixels as a file holds them: floats are linear, and uint8 and uint16 are sRGB after a tone curve."""

    pixels: np.ndarray  # (height, width, channels); with 2 or 4, the last is alpha
    curve: str = "none"
    white: float = 1.0  # the fraction of the top code at which a pixel counts as clipped

    @staticmethod
    def of(array: Any, curve: str = "none", white: float = 1.0) -> "Coded":
        array = np.asarray(array)
        if not (array.dtype in (np.uint8, np.uint16) or array.dtype.kind in "fb"):
            raise ValueError(f"a picture holds floats, uint8 or uint16, not {array.dtype}")
        if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
            raise ValueError(f"a picture has the shape (height, width, 3), not {array.shape}")
        return Coded(np.atleast_3d(array), curve, white)

    @property
    def _top(self) -> int:
        return np.iinfo(self.pixels.dtype).max if self.pixels.dtype.kind == "u" else 1

    @property
    def _rgb(self) -> np.ndarray:
        return self.pixels[..., :3] if self.pixels.shape[2] > 2 else self.pixels[..., [0, 0, 0]]

    def _decoded(self, shift: float) -> np.ndarray:
        return to_linear((np.arange(self._top + 1) + shift) / self._top, self.curve).astype(np.float32)

    def linear(self) -> np.ndarray:
        """(height, width, 3). NaN becomes 0, and infinity the largest finite value."""
        if self._top > 1:
            return self._decoded(0)[self._rgb]
        rgb = self._rgb.astype(np.float32)
        finite = np.isfinite(rgb)
        return rgb if finite.all() else np.nan_to_num(rgb, posinf=rgb.max(where=finite, initial=0), neginf=0)

    def valid(self) -> np.ndarray:
        """False where clipped, transparent or not finite."""
        opaque = self.pixels[..., -1:] >= self._top if self.pixels.shape[2] in (2, 4) else True
        return (self._rgb < self.white * self._top if self._top > 1 else np.isfinite(self._rgb)) & opaque

    def opacity(self) -> np.ndarray | float:
        return self.pixels[..., -1] / self._top if self.pixels.shape[2] in (2, 4) else 1.0

    def quantum(self) -> np.ndarray:
        """The radiance between neighbouring codes; 0 for floating point."""
        if self._top > 1:
            return (self._decoded(0.5) - self._decoded(-0.5))[self._rgb]
        return np.zeros(self._rgb.shape, np.float32)


def resized(table: np.ndarray, shape: Any) -> np.ndarray:
    """By the nearest pixel, for values that must not be blended."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(table.shape, shape, strict=True)
    )
    return table[np.ix_(rows, columns)]


def read_picture(file: str | Path) -> Coded:
    with reading(path := Path(file), "picture", _READERS, MOST_BYTES):
        return _READERS[path.suffix.lower()](path)


def read_depth(file: str | Path) -> np.ndarray:
    """The numbers as stored, from the first channel."""
    with reading(path := Path(file), "depth map", (".png", ".exr", ".npy"), MOST_BYTES):
        suffix = path.suffix.lower()
        if suffix == ".npy":
            depth = np.squeeze(_load_npy(path))
        else:
            depth = (_read_exr(path, _DEPTHS) if suffix == ".exr" else _read_display(path)).pixels
        if depth.dtype.kind not in "iuf" or depth.ndim not in (2, 3):
            raise ValueError(f"it must hold a number for each pixel, not {depth.dtype} in the shape {depth.shape}")
        depth = np.atleast_3d(depth)
        if depth.shape[2] > 2 and not np.array_equal(depth[..., 0], depth[..., 1], equal_nan=True):
            raise ValueError("it is a picture in colours, not of depths")
        return depth[..., 0]


def read_exif(path: Path) -> tuple[tuple[int, int], dict[str, float]] | None:
    """A photograph's upright size, and the camera's keys that it records; None for a format that has none."""
    from PIL import ExifTags, Image

    if _READERS.get(path.suffix.lower()) is not _read_display:
        return None
    with (
        reading(path, "picture", most_bytes=MOST_BYTES),
        warnings.catch_warnings(action="ignore"),
        Image.open(path) as image,
    ):
        exif, tag = image.getexif(), ExifTags.Base
        tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
        width, height = image.size[:: -1 if tags.get(tag.Orientation, 1) > 4 and image.format != "PNG" else 1]
        focal_length, equivalent, f_number = (
            float(tags.get(name, 0)) for name in (tag.FocalLength, tag.FocalLengthIn35mmFilm, tag.FNumber)
        )
    diagonal = math.hypot(36, 24) * focal_length / equivalent if equivalent > 0 else 0
    found = {
        "focal_length_mm": focal_length,
        "f_number": f_number,
        "sensor_width_mm": diagonal * width / math.hypot(width, height),
    }
    return (width, height), {key: value for key, value in found.items() if value > 0}


def _check_size(height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise ValueError(f"{width} × {height} pixels is over the limit of {MOST_PIXELS:,}")


def decode_display(data: bytes) -> Coded:
    import imagecodecs
    from PIL import Image, ImageOps, UnidentifiedImageError

    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(io.BytesIO(data))
        except UnidentifiedImageError:
            raise ValueError("it is damaged, or in an unknown format") from None
    _check_size(image.height, image.width)
    if image.format == "PNG":  # Pillow would drop the low 8 of 16 bits
        curve, pixels, white = image.info.get(TONE_RECORD), imagecodecs.png_decode(data), 1.0
    else:
        curve = image.info.get("comment", b"").decode("latin-1").partition(f"{TONE_RECORD}=")[2]
        pixels, white = ImageOps.exif_transpose(image).convert("RGB"), JPEG_WHITE
    if curve and curve not in CURVES:
        raise ValueError(f"it records an unknown tone curve, {curve!r}")
    return Coded.of(pixels, curve or "none", white)


def _read_display(path: Path) -> Coded:
    return decode_display(path.read_bytes())


def _read_exr(path: Path, names: tuple[str, ...] = ("RGB", "RGBA", "Y")) -> Coded:
    import OpenEXR

    low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
    _check_size(int(high[1]) - int(low[1]) + 1, int(high[0]) - int(low[0]) + 1)
    file = OpenEXR.File(str(path))
    if not file.parts:
        raise ValueError("it is cut off or damaged")
    channels = file.channels()
    name = next((name for name in names if name in channels), None)
    if name is None:
        raise ValueError(f"it has no {' or '.join(names)} channels, only {', '.join(channels)}")
    return Coded.of(np.atleast_3d(channels[name].pixels)[..., :3])  # a renderer's alpha is coverage, not validity


def _read_hdr(path: Path) -> Coded:
    import imagecodecs

    data = path.read_bytes()
    size = re.search(rb"^-Y (\d+) \+X (\d+)\n", data[:65536], re.MULTILINE)
    if size is None:
        raise ValueError("it is not a Radiance picture with its rows from the top")
    _check_size(int(size[1]), int(size[2]))
    try:
        return Coded.of(imagecodecs.rgbe_decode(data))
    except imagecodecs.RgbeError:
        raise ValueError("it is cut off or damaged") from None


def _read_npy(path: Path) -> Coded:
    return Coded.of(_load_npy(path))


def _load_npy(path: Path) -> np.ndarray:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    _check_size(*(*array.shape, 1, 1)[:2])
    return np.array(array)


_READERS = dict.fromkeys((".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tga"), _read_display) | {
    ".exr": _read_exr,
    ".hdr": _read_hdr,
    ".npy": _read_npy,
}
