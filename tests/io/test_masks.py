import random
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tagseg.io.masks import mask_names, write_labels, write_mask
from tagseg.types import Photo


def names(*files):
    return mask_names([Photo(file, Path("/photos", file)) for file in files])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([], []),
        (["x/a.jpg"], ["a.png"]),
        (["x/1.jpg", "y/1.jpg", "2.b.JPEG"], ["x/1.png", "y/1.png", "2.b.png"]),
        (["a.jpg", "a.png", "b.jpg"], ["a.jpg.png", "a.png.png", "b.png"]),
        (["a.jpg", "A.jpg"], ["a.jpg.png", "A.jpg~2.png"]),
        (["a.jpg", "a.png", "a.jpg.tif"], ["a.jpg~2.png", "a.png.png", "a.jpg.png"]),
        (["a.jpg", "a.png/b.jpg"], ["a.jpg.png", "a.png/b.png"]),
        (["overlays/a.jpg", "Classes.txt/a.jpg"], ["overlays~2/a.png", "Classes.txt~2/a.png"]),
        (["x/../../a.jpg", "b.jpg"], ["a.png", "photos/b.png"]),
        (["e\u0301.jpg", "猫.jpg"], ["e\u0301.png", "猫.png"]),
    ],
)
def test_mask_names(files, expected):
    assert names(*files) == expected


def test_no_two_masks_or_overlays_meet_on_any_file_system():
    rng = random.Random(0)
    words = ["a", "A", "a.png", "a.jpg", "a.jpg.png", "a.jpg~2", "é", "e\u0301", "..", "overlays", "photos.csv"]
    for _ in range(300):
        folders = ["".join(f"{word}/" for word in rng.choices(words, k=rng.randrange(3))) for _ in range(12)]
        files = [f + rng.choice([*words[:8], "猫" * 83]) + rng.choice([".jpg", ".png"]) for f in folders]
        masks = [Path(unicodedata.normalize("NFD", name).lower()) for name in names(*files)]
        written = [*masks, *(Path("overlays", mask.with_suffix(".jpg")) for mask in masks), Path("photos.csv")]
        assert len(set(written)) == len(written)
        assert not set(written) & {folder for path in written for folder in path.parents}
        assert not any(mask.is_absolute() or ".." in mask.parts or mask.parts[0] == "overlays" for mask in masks)
        assert max(len(Path(name).name.encode()) for name in names(*files)) <= 255


@pytest.mark.parametrize(("dtype", "top", "mode"), [(np.uint8, 2, "L"), (np.uint8, 256, "L"), (np.uint16, 999, "I;16")])
@pytest.mark.parametrize("shape", [(1, 1), (300, 701)])
def test_masks_are_plain_grey_pngs(tmp_path, dtype, top, mode, shape):
    mask = np.random.default_rng(0).integers(0, top, shape).astype(dtype).T
    write_mask(tmp_path / "x/a.png", mask)
    with Image.open(tmp_path / "x/a.png") as image:
        image.verify()
    with Image.open(tmp_path / "x/a.png") as image:
        assert image.mode == mode and np.array_equal(image, mask)


def test_a_line_break_in_a_name_shifts_no_class(tmp_path):
    write_labels(tmp_path, ["a\nb", "c\u2028d", "é"])
    assert (tmp_path / "classes.txt").read_text(encoding="utf-8").splitlines() == ["a b", "c d", "é"]
