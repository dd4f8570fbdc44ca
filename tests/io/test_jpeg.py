from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tagseg.errors import PhotoError
from tagseg.io.photos import read_photo

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)).resize((150, 100))
END = b"\xff\xd9"
KINDS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True, "subsampling": 0}]


def coded(image, **options):
    image.save(file := BytesIO(), "JPEG", comment=END, **options)
    return file.getvalue()


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("image", [NOISE, NOISE.convert("L"), NOISE.convert("CMYK"), Image.new("RGB", (64, 64))])
def test_a_whole_picture_is_read_however_the_file_ends(tmp_path, options, image):
    data = coded(image, **options)
    expected = Image.open(BytesIO(data)).convert("RGB").tobytes()
    for ending in (END, b"", b"\xff", END + b"a video", b"\0" * 99 + END, data):
        (tmp_path / "a.jpg").write_bytes(data[:-2] + ending)
        assert read_photo(tmp_path / "a.jpg").tobytes() == expected


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize(
    ("share", "ending"), [(0.5, END), (0.5, b""), (0.97, b""), (0.5, b"\0" * 99_999)], ids=range(4)
)
@pytest.mark.parametrize("reduce", [1, 8])
def test_a_picture_that_stops_early_is_named(tmp_path, options, share, ending, reduce):
    data = coded(NOISE, **options)
    (tmp_path / "a.jpg").write_bytes(data[: int(len(data) * share)] + ending)
    with pytest.raises(PhotoError, match=r"a\.jpg.*truncated"):
        read_photo(tmp_path / "a.jpg", reduce=reduce)
