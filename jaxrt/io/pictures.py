"""Writing pictures. PNG and JPEG are tone-mapped, and say how; EXR and NPY are linear."""

import io
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from jaxrt.errors import Fault, InputError, suggestion
from jaxrt.io.files import atomic, check_writable
from jaxrt.io.tone import CURVES, to_display

TONE_RECORD = "jaxrt:tonemap"


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(Fault(f"a picture's name must end in one of {', '.join(_WRITERS)}", file=str(path)))
    check_writable(path)


def save(image: ArrayLike, path: str | os.PathLike[str], tonemap: str = "aces") -> None:
    """Write a linear (height, width, 3) picture, in the format that the name's ending gives."""
    # OpenEXR silently garbles an array that is not contiguous.
    pixels, path = np.ascontiguousarray(image, np.float32), Path(path).expanduser()
    if pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(Fault(f"a picture has the shape (height, width, 3), not {pixels.shape}", file=str(path)))
    if tonemap not in CURVES:
        raise InputError(Fault(f"unknown tone curve {tonemap!r}{suggestion(tonemap, CURVES)}", "tonemap"))
    check_output(path)
    with atomic(path) as file:
        _WRITERS[path.suffix.lower()](file, pixels, tonemap)


def _eight_bit(pixels: np.ndarray, tonemap: str) -> np.ndarray:
    return np.rint(to_display(pixels, tonemap) * 255).astype(np.uint8)


def _write_png(file: BinaryIO, pixels: np.ndarray, tonemap: str) -> None:
    from PIL import Image, PngImagePlugin

    record = PngImagePlugin.PngInfo()
    record.add_text(TONE_RECORD, tonemap)
    Image.fromarray(_eight_bit(pixels, tonemap)).save(file, "PNG", pnginfo=record, compress_level=3)


def _write_jpeg(file: BinaryIO, pixels: np.ndarray, tonemap: str) -> None:
    from PIL import Image

    picture = Image.fromarray(_eight_bit(pixels, tonemap))
    picture.save(file, "JPEG", quality=95, subsampling=0, comment=f"{TONE_RECORD}={tonemap}")


def _write_exr(file: BinaryIO, pixels: np.ndarray, tonemap: str) -> None:
    import OpenEXR

    buffer = io.BytesIO()
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}, {"RGB": pixels}).write(buffer)
    file.write(buffer.getbuffer())


def _write_npy(file: BinaryIO, pixels: np.ndarray, tonemap: str) -> None:
    np.save(file, pixels)


_WRITERS = {".png": _write_png, ".jpg": _write_jpeg, ".jpeg": _write_jpeg, ".exr": _write_exr, ".npy": _write_npy}
