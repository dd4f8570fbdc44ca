import numpy as np
import pytest
import tifffile
from PIL import Image

from tagseg.errors import BandsError, PhotoError, TagsegError
from tagseg.io.bands import parse_bands
from tagseg.io.photos import photo_size, read_picture
from tagseg.types import Banded

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
GREY, DEEP = RGB[..., 0], RGB.astype("u2") * 257
FIRST = DEEP.transpose(2, 0, 1)
FIVE = np.dstack([DEEP[..., ::-1], DEEP[..., :2] // 3])
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
GEO = (33550, "d", 3, (1, 1, 0))
HOLE = np.pad(np.ones((10, 15), bool), ((0, 14), (25, 0)))
NAMED = "".join(
    f'<Item name="COLORINTERP" sample="{k}" role="colorinterp">{name}</Item>'
    for k, name in enumerate(["Blue", "Green", "Red"])
)


def read(tmp_path, samples, options, bands=()):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    picture = read_picture(source := Banded(tmp_path / "a.tif", bands))
    assert picture.image.size == photo_size(source)
    return picture


def fill(value):
    return {"extratags": [(42113, "s", 0, value)]}


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (RGB.astype("f4") / 255, {"photometric": "rgb", "compression": "lzw", "predictor": True}, RGB),
        (RGB / 1.0, {"photometric": "rgb", "bigtiff": True, "tile": (16, 16)}, RGB),
        (FIRST, {"photometric": "rgb", "planarconfig": "separate"}, RGB),
        (DEEP, BANDS, RGB),
        (RGB, BANDS, RGB),
        (RGB, {"photometric": "rgb", "compression": "lerc"}, RGB),
        (FIRST, {"photometric": "minisblack", "planarconfig": "separate"}, RGB),
        (DEEP, {"photometric": "minisblack"}, RGB),
        (FIRST, {"imagej": True, "metadata": {"axes": "CYX"}}, RGB),
        (np.stack([FIRST, FIRST // 2]), {"imagej": True, "metadata": {"axes": "ZCYX"}}, RGB),
        (np.stack([FIRST, FIRST // 2], 1), {"ome": True, "metadata": {"axes": "CZYX"}}, RGB),
        (FIRST, {"imagej": True, "metadata": {"axes": "TYX"}}, GREY),
        (FIVE, BANDS | {"extratags": [(42112, "s", 0, f"<GDALMetadata>{NAMED}</GDALMetadata>")]}, RGB),
        (np.dstack([RGB, GREY]), {"photometric": "rgb", "extrasamples": ["unspecified"]}, RGB),
        (np.dstack([DEEP, ~HOLE * np.uint16(65535)]), {"photometric": "rgb"}, np.where(HOLE[..., None], 255, RGB)),
        (~DEEP[..., 0], {"photometric": "miniswhite"}, GREY),
        (~GREY, {"photometric": "miniswhite"}, GREY),
        (np.rot90(DEEP), {"photometric": "rgb", "extratags": [(274, "H", 1, 6)]}, RGB),
    ],
)
def test_layouts(tmp_path, samples, options, expected):
    picture = read(tmp_path, samples, options)
    assert np.array_equal(picture.image, Image.fromarray(expected).convert("RGB")) and picture.no_data is None


def test_each_file_of_an_ome_set_is_its_own_photo(tmp_path):
    parts = "".join(
        f'<TiffData FirstZ="{k}" PlaneCount="1"><UUID FileName="{n}.tif">urn:uuid:{k}</UUID></TiffData>'
        for k, n in enumerate("ba")
    )
    sizes = 'DimensionOrder="XYZCT" Type="uint16" SizeX="40" SizeY="24" SizeZ="2" SizeC="1" SizeT="1"'
    text = f'<?xml version="1.0"?><OME UUID="urn:uuid:1"><Image><Pixels {sizes}>{parts}</Pixels></Image></OME>'
    tifffile.imwrite(tmp_path / "b.tif", FIRST[1])
    assert np.array_equal(read(tmp_path, FIRST[0], {"description": text, "metadata": None}).image.split()[0], GREY)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (FIVE, BANDS),
        (FIVE, {"photometric": "minisblack"}),
        (FIVE[..., :4], {"photometric": "rgb"}),
        (FIVE.transpose(2, 0, 1), {"ome": True, "metadata": {"axes": "CYX"}}),
    ],
)
def test_bands_are_asked_for_and_then_read(tmp_path, samples, options):
    with pytest.raises(BandsError, match=r"a\.tif: it has \d bands.*--bands 1,2,3.*3,2,1"):
        read(tmp_path, samples, options)
    for bands, expected in {(3, 2, 1): [0, 1, 2], (2,): [1, 1, 1], (3, 2): [0, 1, 0]}.items():
        assert np.array_equal(read(tmp_path, samples, options, bands).image, RGB[..., expected])
        assert np.array_equal(read_picture(Banded(FIVE, bands)).image, RGB[..., expected])
    with pytest.raises(PhotoError, match="no band 6"):
        read(tmp_path, samples, options, (6,))


def test_bands_leave_other_formats_alone(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    assert np.array_equal(read_picture(Banded(tmp_path / "a.png", (4, 3, 2))).image, RGB)


def test_bands_as_they_are_typed():
    assert {parse_bands(given) for given in ("4,3,2", " 4, 3 2", [4, 3, 2], np.array([4, 3, 2]))} == {(4, 3, 2)}
    for given in ("0,1,2", "1,2,3,4", "red", "", -1, 1.5):
        with pytest.raises(TagsegError, match="counted from 1"):
            parse_bands(given)


@pytest.mark.parametrize(
    ("samples", "value", "options"),
    [
        (RGB.astype("f4") / 255, -9999, fill("-9999")),
        (RGB.astype("f4") / 255, np.finfo("f4").min, fill("-3.402823e+38")),
        (RGB.astype("f4") / 255, np.nan, {}),
        (RGB.astype("i2"), -32768, fill("-32768")),
        (RGB, 0, fill("0")),
        (np.dstack([RGB, np.full_like(GREY, 255)]), 0, {"extratags": [GEO]}),
    ],
)
def test_no_data_is_marked_and_spoils_nothing(tmp_path, samples, value, options):
    holed = samples.copy()
    holed[HOLE] = value
    picture = read(tmp_path, holed, options | {"photometric": "rgb"})
    assert np.array_equal(np.asarray(picture.no_data) > 0, HOLE) and "no data" in picture.notes[-1]
    assert np.array_equal(np.asarray(picture.image)[~HOLE], RGB[~HOLE])


def test_no_data_in_a_mask_of_its_own(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB, extratags=[GEO], metadata=None)
        file.write(~HOLE, photometric="mask", subfiletype=4, metadata=None)
    for source in (tmp_path / "a.tif", np.ma.array(RGB, mask=np.dstack([HOLE] * 3))):
        assert np.array_equal(np.asarray(read_picture(source).no_data) > 0, HOLE)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib"])
@pytest.mark.parametrize("length", [6, 60, 3000])
def test_a_cut_file_is_named(tmp_path, compression, length):
    tifffile.imwrite(path := tmp_path / "a.tif", DEEP, compression=compression)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(PhotoError, match=r"a\.tif.*damaged"):
        read_picture(path)
