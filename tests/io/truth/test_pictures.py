"""Masks as public sets and drawing tools keep them."""

import pickle
import shutil

import numpy as np
import pytest
import tifffile
from masksets import LABELS, write_masks, write_photos
from PIL import Image, ImageFilter

from tagseg import TagsegError, evaluate
from tagseg.io.truth import match_masks, pictures

SIZE = 40, 24
CAT, DOG = (np.pad(np.ones((9, 11), np.uint8), ((6, 9), (left, 29 - left))) for left in (3, 22))
ONE = LABELS[:2]
NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)


def paletted(values, colours, **info):
    image = Image.fromarray(values)
    image.putpalette(colours)
    image.info = info
    return image


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_text(content)
        elif name.endswith(".tif"):
            tifffile.imwrite(folder / name, content)
        else:
            (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(folder / name)
    return folder


def read(tmp_path, files, photos=("a.jpg",), labels=LABELS, *, beside=False, **options):
    found = write_photos(tmp_path / ("set" if beside else "photos"), photos, SIZE)
    matched = pickle.loads(pickle.dumps(match_masks(write(tmp_path / "set", files), found, labels, **options)))
    return {photos[row]: mask().tolist() for row, mask in matched.items()}


def lists(masks):
    return {name: np.asarray(mask).tolist() for name, mask in masks.items()}


DRAWINGS = {
    "white.png": CAT * 255,
    "ones.png": CAT,
    "bits.png": CAT > 0,
    "deep.png": CAT * np.uint16(65535),
    "grey.png": CAT * 128,
    "red.png": np.dstack([CAT * 255, CAT * 0, CAT * 0]),
    "rgb.bmp": np.dstack([CAT * 255] * 3),
    "alpha.png": np.dstack([CAT * 0] * 3 + [CAT * 255]),
    "faint-alpha.png": np.dstack([CAT * 0 + 255, CAT * 90]),
    "cut-out.png": np.dstack([NOISE, CAT * 255]),
    "opaque.png": np.dstack([CAT * 255] * 3 + [CAT * 0 + 255]),
    "white-first.gif": paletted(1 - CAT, [255, 255, 255, 0, 0, 0]),
    "clear-last.png": paletted(1 - CAT, [0, 0, 0, 9, 9, 9], transparency=1),
    "smooth.png": Image.fromarray(CAT * 255).filter(ImageFilter.SMOOTH),
    "lossy.jpg": np.dstack([CAT * 255] * 3),
    "float.tif": CAT.astype("f8"),
}


@pytest.mark.parametrize("name", DRAWINGS)
@pytest.mark.parametrize("legend", [None, "background\ncat\n", "_background_\nCat\n", "other\ncat\n", "cat\n"])
def test_one_class_drawn_on_nothing(tmp_path, name, legend):
    files = {f"a{name[-4:]}": DRAWINGS[name], "b.png": CAT * 0} | ({"classes.txt": legend} if legend else {})
    expected = {"a.jpg": CAT, "b.jpg": CAT * 0}
    if legend == "other\ncat\n" and name in ("ones.png", "float.tif"):  # These are numbers, and 0 is a strange class.
        expected = {photo: 2 * mask.astype(int) - 1 for photo, mask in expected.items()}
    assert read(tmp_path, files, list(expected), ONE) == lists(expected)


def test_a_blank_prediction_of_a_white_object_scores_nothing(tmp_path, caplog):
    truth = write(tmp_path / "truth", {"a_mask.png": CAT * 255})
    assert evaluate(write_masks(tmp_path / "blank", {"a": CAT * 0}, ONE), truth)["iou"]["cat"] == 0
    assert "white is read as 'cat'" in caplog.text
    both = write_masks(tmp_path / "both", {"a": CAT * 2})
    with pytest.raises(TagsegError, match=r"which class it shows: cat, dog.*--white"):
        evaluate(both, truth)
    assert evaluate(both, shutil.make_archive(truth, "zip", truth), white="Dog")["miou"] == 100


@pytest.mark.parametrize(
    "files",
    [
        {"labelmap.txt": "background:0,0,0::\ndog:255,255,255::\ncat:1,1,1::", "SegmentationClass/a.png": None},
        {"labelmap.txt": "cat:128,128,128::\ndog:255,255,255::", "a.png": CAT * 128 + DOG * 255},
        {"label_colors.txt": "0 0 0 background\n1 1 1 cat\n255 255 255 dog", "labels/a_L.png": None},
        {"../class_dict.csv": "Colours\n\nid;R;G;B;Name\n1;1;1;1,0;cat\n2;255;255;255;dog", "a_mask.png": None},
        {"_classes.csv": "Pixel Value, Class\n0, background\n1, cat\n2, dog", "a_mask.png": CAT + DOG * 2},
        {"_classes.csv": "Pixel Value, Class\n0, background\n1, cat\n255, dog", "a_mask.png": None},
        {"cat/a.png": CAT * 255, "dog/a.png": DOG * 255},
        {"1. Cat/a_CA.tif": CAT, "dog_masks/a.png": DOG * 255},
        {"classes.txt": "background\ncat\ndog", "cat/a.png": CAT, "dog/a.png": DOG},
        {"a_cat.png": CAT * 255, "a_dog_mask.png": DOG * 255},
    ],
)
def test_two_classes(tmp_path, files):
    files = {name: CAT + DOG * 255 if content is None else content for name, content in files.items()}
    assert read(tmp_path, files) == lists({"a.jpg": CAT + DOG * 2})


def test_named_colours_in_a_jpeg(tmp_path):
    files = {"labelmap.txt": "cat:200,0,0::\ndog:0,0,250::", "a.jpg": np.dstack([CAT * 200, CAT * 0, DOG * 250])}
    assert (read(tmp_path, files)["a.jpg"] == CAT + DOG * 2).mean() > 0.98


@pytest.mark.parametrize(
    ("labels", "files", "expected"),
    [
        (
            LABELS,
            {f"{kind}/ground_truth/{c}/0_mask.png": m * 255 for kind in "xy" for c, m in (("cat", CAT), ("dog", DOG))},
            {
                "x/test/cat/0.png": CAT,
                "y/test/dog/0.png": DOG * 2,
                "x/test/good/0.png": None,
                "x/train/good/0.png": None,
            },
        ),
        (
            LABELS,
            {"dog/d (1)_mask.png": CAT > 0, "dog/d (1)_mask_1.png": DOG > 0, "normal/n (1)_mask.png": CAT < 0},
            {"dog/d (1).png": (CAT + DOG) * 2, "normal/n (1).png": CAT * 0},
        ),
        (ONE, {"masks/a.jpg": CAT * 255}, {"images/a.jpg": CAT}),
        (ONE, {"train/masks/1.png": CAT, "val/masks/1.png": DOG}, {"train/images/1.png": CAT, "val/images/1.png": DOG}),
        (ONE, {"1st_manual/21_manual1.gif": CAT * 255}, {"images/21_training.tif": CAT}),
        (ONE, {"7_mask.png": CAT * 255}, {"7_sat.jpg": CAT, "8_sat.jpg": None}),
        (ONE, {"a_1stHO.png": CAT * 255, "b.jpg_1stHO.png": DOG * 255}, {"a.jpg": CAT, "b.jpg": DOG}),
    ],
)
@pytest.mark.parametrize("beside", [False, True])
def test_layouts_of_public_sets(tmp_path, labels, files, expected, beside):
    masks = lists({name: mask for name, mask in expected.items() if mask is not None})
    assert read(tmp_path, files, list(expected), labels, beside=beside) == masks


def test_tags_complete_black_and_white_masks(tmp_path):
    flat, photos = {"a.png": CAT * 255, "b.png": DOG * 255}, ["a.jpg", "b.jpg"]
    assert read(tmp_path, flat, photos, tags=np.eye(2)) == lists({"a.jpg": CAT, "b.jpg": DOG * 2})
    with pytest.raises(TagsegError, match=r"a\.jpg has 2 tags.*--white"):
        read(tmp_path, flat, photos, tags=np.ones((2, 2)))
    partly = read(tmp_path / "more", {"cat/a.png": CAT * 255}, tags=np.ones((1, 2)))
    assert partly == lists({"a.jpg": np.where(CAT, 1, -1)})


def test_white_beside_numbers(tmp_path):
    files, photos = {"classes.txt": "background\ncat\ndog", "a.png": CAT * 255, "b.png": DOG * 2}, ["a.jpg", "b.jpg"]
    with pytest.raises(TagsegError, match="--white CLASS or --white ignored"):
        read(tmp_path, files, photos)
    ignored = -CAT.astype(int)
    assert read(tmp_path, files, photos, white="cat") == lists({"a.jpg": CAT, "b.jpg": DOG * 2})
    assert read(tmp_path, files, photos, white="ignored") == lists({"a.jpg": ignored, "b.jpg": DOG * 2})
    files["b.png"] = DOG * 2 + CAT * 255
    assert read(tmp_path, files, photos)["a.jpg"] == ignored.tolist()
    assert read(tmp_path, files, photos, white="cat") == lists({"a.jpg": CAT, "b.jpg": CAT + DOG * 2})
    with pytest.raises(TagsegError, match="--white CLASS"):
        read(tmp_path, files | {"c.png": CAT * 255}, photos)
    with pytest.raises(TagsegError, match="Choose from cat, dog"):
        read(tmp_path, files, photos, white="elk")


def test_black_on_white(tmp_path):
    files = {"a.png": 255 - CAT * 255}
    with pytest.raises(TagsegError, match="--white foreground or --white background"):
        read(tmp_path, files, labels=ONE)
    assert read(tmp_path, files, labels=ONE, white="background") == lists({"a.jpg": CAT})
    assert read(tmp_path, files, labels=ONE, white="foreground") == lists({"a.jpg": 1 - CAT})


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.png": CAT * 128 + DOG * 255}, "nothing names its values"),
        ({"a.jpg": CAT * 128 + DOG * 255}, "nothing names its values"),
        ({"a.png": CAT + DOG * 255}, "nothing names its values"),
        ({"a.png": CAT, "b.png": DOG * 2}, "nothing names its values"),
        ({"a.png": NOISE[..., 0]}, "nothing names its values"),
        ({"classes.txt": "background\ncat", "a.png": CAT * 128 + DOG * 255}, "value 128"),
        ({"classes.txt": "background\ncat", "a.jpg": CAT * 5}, "JPEG"),
        ({"1st_manual/a_manual1.gif": CAT * 255, "mask/a_mask.gif": DOG * 255}, "two masks"),
        ({"a_mask.png": CAT * 255, "a_mask_1.png": CAT.T * 255}, "differ in size"),
        ({"a.png": "no picture"}, "cannot be read"),
    ],
)
def test_what_has_no_plain_reading(tmp_path, files, words):
    with pytest.raises(TagsegError, match=words):
        read(tmp_path, files, labels=ONE)


def test_a_black_and_white_mask_that_the_sample_missed_is_still_asked_about(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "SAMPLE", 1)
    files = {"classes.txt": "\n".join(LABELS), "a.png": CAT + 2 * DOG, "b.png": CAT * 255}
    with pytest.raises(TagsegError, match=r"b\.png is black and white.*--white CLASS"):
        read(tmp_path, files, ("a.jpg", "b.jpg"))
    assert read(tmp_path, files, ("a.jpg", "b.jpg"), white="cat")["b.jpg"] == CAT.tolist()
