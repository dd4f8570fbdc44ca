import zlib
from io import BytesIO

import numpy as np
import pytest
from masksets import blocks, write_run
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from tagseg.export import export
from tagseg.export.metadata import bare_jpeg, bare_png
from tagseg.types import Photo

PLACE = b"Ouagadougou"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8))
Tag, IFD = ExifTags.Base, ExifTags.IFD


def located(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Orientation: orientation, Tag.Make: "Acme", Tag.ImageDescription: PLACE.decode()})
    exif[IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (12.0, 22.0, 0.0), ExifTags.GPS.GPSAreaInformation: PLACE}
    exif[IFD.Exif] = {Tag.MakerNote: PLACE, Tag.ColorSpace: 0xFFFF, IFD.Interop: {Tag.InteropIndex: "R03"}}
    return exif.tobytes()


def saved(kind, picture=PICTURE, **options):
    picture.copy().save(file := BytesIO(), kind, **options)
    return file.getvalue()


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"keep_rgb": True}])
def test_a_jpeg_keeps_its_pixels_and_profile_and_nothing_else(options):
    clean, thumbnail = saved("JPEG", icc_profile=PROFILE, **options), saved("JPEG", exif=located())
    hidden = b"".join(
        [
            segment(0xE0, b"JFXX\0\x10" + thumbnail),
            segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + PLACE),
            segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0" + PLACE),
            segment(0xE1, b"Exif\0\0damaged" + PLACE),
            segment(0xE2, b"FPXR\0" + PLACE),
            segment(0xED, b"Photoshop 3.0\0" + PLACE),
            *(segment(marker, PLACE) for marker in (*range(0xE0, 0xF0), 0xFE)),
        ]
    )
    assert bare_jpeg(clean[:2] + hidden + PLACE + clean[2:-2] + hidden + clean[-2:] + PLACE + thumbnail) == clean
    assert bare_jpeg(clean[:-2] + PLACE) is bare_jpeg(clean[:-2] + PLACE + thumbnail) is None


def test_exif_keeps_the_camera_and_the_colour_space():
    with Image.open(BytesIO(bare_jpeg(saved("JPEG", exif=located() + saved("JPEG", comment=PLACE))))) as copy:
        exif = copy.getexif()
        assert PLACE not in copy.info["exif"] and set(exif) == {Tag.Make, IFD.Exif}
    assert (exif[Tag.Make], exif.get_ifd(IFD.Exif)[Tag.ColorSpace]) == ("Acme", 0xFFFF)
    assert exif.get_ifd(IFD.Interop) == {Tag.InteropIndex: "R03"}


def test_a_png_keeps_its_pixels_and_colour_space_and_nothing_else():
    (colour := PngImagePlugin.PngInfo()).add(b"gAMA", (45455).to_bytes(4))
    clean = saved("PNG", icc_profile=PROFILE, pnginfo=colour)
    hidden = b"".join(chunk(kind, PLACE) for kind in (b"eXIf", b"tEXt", b"zTXt", b"iTXt", b"caBX", b"prVW"))
    assert bare_png(clean[:33] + hidden + clean[33:-12] + hidden + clean[-12:] + PLACE) == clean
    assert bare_png(clean[:-12] + PLACE) is None


@pytest.mark.parametrize("to", ["voc", "cvat", "coco", "ultralytics", "label-studio"])
def test_no_copy_says_where_it_was_taken(tmp_path, to):
    marks = {"exif": located(), "xmp": PLACE, "icc_profile": PROFILE}
    turned = PICTURE.transpose(Image.Transpose.ROTATE_90)
    files = {
        "a.jpg": saved("JPEG", comment=PLACE, **marks) + PLACE,
        "b.mpo": saved("MPO", save_all=True, append_images=[PICTURE.copy()], **marks),
        "c.png": saved("PNG", **marks),
        "d.webp": saved("WEBP", **marks),
        "e.tif": saved("TIFF", description=PLACE.decode(), icc_profile=PROFILE),
        "f.avif": saved("AVIF", **marks),
        "g.jpg": saved("JPEG", turned, comment=PLACE, **marks | {"exif": located(6)}),
        "h.png": saved("PNG", turned, **marks | {"exif": located(6)}),
    }
    for name, data in files.items():
        assert PLACE in data
        (tmp_path / name).write_bytes(data)
    run = write_run(tmp_path / "run", [Photo(name, tmp_path / name) for name in files], [blocks(0)] * len(files))
    export(run, tmp_path / "out", to=to)
    copies = {path.stem: path for path in (tmp_path / "out").glob("*[iI]mages/**/?.*")}
    for name in files:
        assert PLACE not in copies[name[0]].read_bytes()
        with Image.open(copies[name[0]]) as copy, Image.open(tmp_path / name) as photo:
            assert (copy.size, copy.info["icc_profile"]) == ((20, 12), PROFILE)
            assert not copy.getexif().keys() & {IFD.GPSInfo, Tag.Orientation}
            if name[0] in "abg":
                assert copy.getexif().get_ifd(IFD.Interop) == {Tag.InteropIndex: "R03"}
            if name[0] in "ab" or copy.format == "PNG":
                assert np.array_equal(copy, ImageOps.exif_transpose(photo))
