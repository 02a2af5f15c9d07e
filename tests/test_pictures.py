import numpy as np
import OpenEXR
import pytest
from PIL import Image

import jaxrt
from jaxrt.io import pictures

RAMP = np.arange(6 * 8 * 3, dtype=np.float32).reshape(6, 8, 3) + 1000.5


@pytest.mark.parametrize("image", [RAMP, RAMP[::-1], RAMP[1:, ::2, ::-1], RAMP.transpose(1, 0, 2)])
def test_linear_formats_are_exact(tmp_path, image):
    for name in ("a.EXR", "a.npy"):
        jaxrt.save(image, tmp_path / name)
    np.testing.assert_array_equal(OpenEXR.File(str(tmp_path / "a.EXR")).channels()["RGB"].pixels, image)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), image)


@pytest.mark.parametrize(
    ("curve", "linear", "code"),
    [("none", 0.2159, 128), ("none", 0.001, 3), ("reinhard", 1, 188), ("aces", 0.18, 141), ("aces", 1e30, 255)],
)
def test_display_formats_apply_and_record_the_tone_curve(tmp_path, curve, linear, code):
    for name in ("a.png", "a.jpg"):
        jaxrt.save(np.full((8, 8, 3), linear), tmp_path / name, curve)
        with Image.open(tmp_path / name) as written:
            np.testing.assert_array_equal(np.asarray(written), code)
            assert curve in str(written.info)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError("No space left on device")

    (tmp_path / "a.png").write_bytes(b"old")
    monkeypatch.setitem(pictures._WRITERS, ".png", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        jaxrt.save(RAMP, tmp_path / "a.png")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.png": b"old"}
