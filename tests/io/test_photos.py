import os
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tagseg.errors import PhotoError
from tagseg.io.photos import find_photos, photo_size, read_photo, walk_photos

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
GREY = RGB[..., 0]


def error(photo, expected):
    expected = expected if expected.ndim == 3 else np.dstack([expected] * 3)
    image = read_photo(photo)
    assert image.mode == "RGB"
    assert image.size == photo_size(photo) == expected.shape[1::-1]
    return np.abs(np.asarray(image).astype(int) - expected).max()


def png(width, height, depth, colour, rows):
    parts = [b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0), b"IDAT" + zlib.compress(rows)]
    chunks = (struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in [*parts, b"IEND"])
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("turn", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, suffix, turn):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[274] = turn
    Image.fromarray(RGB).save(path, exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert expected.shape[:2] == ((40, 24) if turn >= 5 else (24, 40))
    assert error(path, expected) == error(read_photo(path), expected) == 0
    with Image.open(path) as image:
        assert error(image, expected) == error(image, expected) == 0


def test_broken_exif_is_passed_over(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert error(tmp_path / "a.png", RGB) == 0


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "tif"), ("RGBA", "png"), ("RGB", "BMP")])
def test_colour_modes_and_wrong_suffixes(tmp_path, mode, suffix):
    Image.fromarray(RGB).convert(mode).save(tmp_path / f"a.{suffix}")
    assert error((tmp_path / f"a.{suffix}").rename(tmp_path / "a.JPG"), RGB) == 0


def test_colour_under_alpha_stays_hidden(tmp_path):
    shown = GREY > 100
    Image.fromarray(np.dstack([RGB, shown * np.uint8(255)])).save(tmp_path / "a.png")
    assert error(tmp_path / "a.png", np.where(shown[..., None], RGB, 255)) == 0
    indexed = Image.fromarray(shown.astype(np.uint8))
    indexed.putpalette([200, 0, 0, 9, 9, 9])
    indexed.save(tmp_path / "b.png", transparency=0)
    assert error(tmp_path / "b.png", np.where(shown, 9, 255)) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_sixteen_bit_files_are_scaled_by_the_depth_in_use(tmp_path, bits):
    deep = np.rint(RGB * ((2**bits - 1) / 255)).astype(np.uint16)
    Image.fromarray(deep[..., 0]).save(tmp_path / "grey.png")
    tifffile.imwrite(tmp_path / "grey.tif", deep[..., 0], byteorder=">")
    (tmp_path / "rgb.png").write_bytes(png(40, 24, 16, 2, b"".join(b"\0" + r.astype(">u2").tobytes() for r in deep)))
    tifffile.imwrite(tmp_path / "rgb.tif", deep, rowsperstrip=5)
    tifffile.imwrite(tmp_path / "rgb-zip.tif", deep, compression="zlib", byteorder=">")
    for path in tmp_path.iterdir():
        assert error(path, GREY if "grey" in path.name else RGB) == 0, path


def test_a_dark_photo_widened_to_sixteen_bits_stays_dark():
    assert error((RGB // 8).astype(np.uint16) * 257, RGB // 8) == 0


def test_the_first_frame_counts(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.tif", save_all=True, append_images=[Image.new("RGB", (5, 5))])
    assert error(tmp_path / "a.tif", RGB) == 0


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (GREY, GREY),
        (GREY[..., None], GREY),
        (RGB[::-1, ::2], RGB[::-1, ::2]),
        (RGB / 255, RGB),
        (RGB.astype(np.float32), RGB),
        (RGB.astype(np.int64), RGB),
        (GREY > 99, (GREY > 99) * 255),
        (np.dstack([RGB / 255, np.ones((24, 40))]), RGB),
        (np.dstack([GREY, GREY * 0]), np.full((24, 40), 255)),
        (RGB[:1, :1], RGB[:1, :1]),
    ],
)
def test_arrays(array, expected):
    before = array.copy()
    assert error(array, expected) == 0
    assert np.array_equal(array, before)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (RGB.transpose(2, 0, 1), "channels last"),
        (RGB[None], "shape"),
        (RGB[:0], "shape"),
        (RGB.astype(complex), "complex"),
        (RGB / 64 - 2, "normalisation"),
        (np.full((2, 2), np.nan), "nan"),
        (b"bytes", "not bytes"),
    ],
)
def test_what_is_no_photo(source, words):
    with pytest.raises(PhotoError, match=words):
        read_photo(source)


def test_the_callers_image_is_left_alone(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", comment="mine")
    with Image.open(tmp_path / "a.jpg") as image:
        read_photo(image, reduce=8).paste(0, (0, 0, 40, 24))
        assert image.size == (40, 24) and image.info["comment"] == b"mine" and np.asarray(image).any()
    with Image.open(tmp_path / "a.jpg") as image:
        pass
    with pytest.raises(PhotoError, match="closed"):
        read_photo(image)


@pytest.mark.parametrize("name", ["a.jpg", "progressive.jpg", "a.png", "a.webp", "a.bmp", "a.tif"])
@pytest.mark.parametrize("reduce", [1, 8])
def test_truncation_is_seen_at_any_size(tmp_path, name, reduce):
    path = tmp_path / name
    Image.fromarray(RGB).resize((160, 96)).save(path, progressive="progressive" in name)
    assert read_photo(path, reduce=reduce).width == (160 // reduce if "jpg" in name else 160)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(PhotoError, match=f"{name}.*damaged"):
        read_photo(path, reduce=reduce)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "missing"),
        (b"", "empty"),
        (b"<html>", "not a photo"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 5 5\n", "not a photo"),
        (png(20_000, 20_000, 8, 0, b""), "250 megapixels"),
        (png(90_000, 90_000, 8, 0, b""), "250 megapixels"),
    ],
)
def test_bad_files_are_named_with_their_cause(tmp_path, content, words):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    for read in (read_photo, photo_size):
        with pytest.raises(PhotoError, match=f"a.jpg.*{words}"):
            read(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("error")
def test_the_size_of_a_large_photo_comes_from_its_header(tmp_path):
    (tmp_path / "a.png").write_bytes(png(16_320, 12_240, 8, 0, b""))
    assert photo_size(tmp_path / "a.png") == (16_320, 12_240)


def test_heic_without_its_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.io.opening._formats", lambda: ("JPEG",))
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(PhotoError, match=r"tagseg\[heic\]"):
        read_photo(tmp_path / "a.heic")


def test_walking_finds_photos_and_nothing_else(tmp_path):
    root = tmp_path / ".top"
    photos = ["a/z.webp", "a.JPG", "b/é.png"]
    others = ["._a.jpg", "__MACOSX/a.jpg", ".ipynb_checkpoints/a.jpg", "run/.tagseg", "run/masks/a.png", "tags.csv"]
    for name in [*photos, *others, "../far/x.jpg"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for link, target in {"a/loop": root, "b/up": tmp_path, "c": tmp_path / "far", "self": root / "self"}.items():
        (root / link).symlink_to(target)
    assert list(walk_photos(root)) == [root / name for name in [*photos, "c/x.jpg"]]
    assert list(walk_photos(root / "run")) == [root / "run/masks/a.png"]
    found = find_photos([root / "a", root / "a" / os.pardir / "a/z.webp", root / "gone.jpg"])
    assert [photo.path for photo in found] == [root / "a/z.webp", root / "gone.jpg"]
