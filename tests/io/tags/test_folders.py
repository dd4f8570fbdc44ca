import shutil

import numpy as np
import pytest
from PIL import Image
from tagged import given, offers, photos, read, write

from tagseg import Reading
from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags

MVTEC = "train/good test/good test/crack ground_truth/crack"


def tree(root, folders):
    photos(root, *(f"{folder}/1.jpg" for folder in folders.split()))
    return root


def learned(root, **options):
    """The folders that are learned from, each with its class."""
    return {name.removesuffix("/1.jpg"): tag for name, tag in read(root, reading=Reading(**options)).items()}


@pytest.mark.parametrize(
    ("expected", "unused"),
    [
        ({"cat": "cat", "dog": "dog", "dog/old": "dog"}, ""),
        ({"cat": "cat"}, ""),
        ({"2019": "2019", "cat": "cat"}, ""),
        ({"photos": "photos", "drawings": "drawings"}, ""),
        ({"train": "train", "car": "car"}, ""),
        ({"freight_train": "freight_train", "steam_train": "steam_train"}, ""),
        ({"test_tube": "test_tube", "steam_train": "steam_train"}, ""),
        ({"cat/2019": "cat", "dog/2019": "dog", "cat/batch1": "cat", "dog/batch1": "dog"}, ""),
        ({"train/cat": "cat"}, "unlabeled/night"),
        ({"valid": "valid", "invalid": "invalid"}, ""),
        ({"train/steam": "train", "car/red": "car"}, ""),
        ({"pets/cat": "pets", "pets/dog": "pets", "cars/van": "cars"}, ""),
        ({"archive/cat": "cat", "archive/dog": "dog"}, ""),
        ({"images/1": "1", "images/2": "2"}, ""),
        ({"fold1/cat": "cat", "fold2/dog": "dog"}, ""),
        ({"apple/scab": "scab", "apple/healthy": "", "pear/healthy": ""}, ""),
        ({"train/cat": "cat"}, ""),
        ({"train/train": "train", "train/car": "car"}, "val/train"),
        ({"train/train/cat": "cat", "test/test/dog": "dog"}, ""),
        ({"seg_train/seg_train/sea": "sea"}, "seg_test/seg_test/sea seg_pred/seg_pred"),
        ({"TrainImages/cat": "cat"}, "validation_images/cat Test-Set/cat"),
        ({"set/v2/Training/cat": "cat"}, "set/v2/Testing/cat"),
        ({"cat/train": "cat", "dog/train": "dog"}, "cat/test dog/test"),
        ({"train/cat/images": "cat", "train/dog/images": "dog"}, "val/images test/unknown"),
        ({"cat": "cat", "dog": "dog"}, "test"),
        ({"cat": "cat", "dog": "dog"}, "test/cat test/dog"),
        ({"train/cat": "cat", "val/dog": "dog"}, "test/cat test/dog"),
        ({"val/cat": "cat"}, "test/cat"),
        ({"train/good": "", "test/good": "", "test/crack": "crack"}, "ground_truth/crack validation/good"),
        ({"a/train/good": "", "a/test/cut": "cut", "b/test/dent": "dent"}, "a/ground_truth/cut"),
        ({"x/Data/Images/Normal": "", "x/Data/Images/Anomaly": "Anomaly"}, "x/Data/Masks/Anomaly"),
        ({"set/cat/images": "cat", "set/dog/images": "dog"}, "set/cat/masks"),
        ({"cat": "cat", "dog": "dog"}, "masks/cat masks/dog cat/labels"),
        ({"train_images/cat": "cat"}, "train_masks/cat"),
        ({"mask": "mask", "hat": "hat", "label": "label"}, ""),
    ],
)
def test_which_folders_are_classes(tmp_path, expected, unused):
    tree(tmp_path, " ".join([*expected, unused, ".ipynb_checkpoints __MACOSX/cat run/masks"]))
    write(tmp_path / "run/.tagseg", "")
    write(tmp_path / "run/tags.csv", "file,tags\nmasks/1.jpg,x\n")
    assert learned(tmp_path) == expected


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ("train/cat train/dog new", ["cat dog", "new train"]),
        ("colour/cat colour/dog grey/cat grey/dog", ["cat dog", "colour grey"]),
        ("train/a/cat train/b/cat train/b/dog test/a/cat", ["cat dog", "a b"]),
    ],
)
def test_two_levels_that_could_be_the_classes_are_both_offered(tmp_path, folders, classes):
    assert [" ".join(dataset.classes) for dataset in offers(tree(tmp_path, folders))] == classes


def test_what_is_held_out_or_must_be_learned_is_said(tmp_path):
    dataset = read_tags(tree(tmp_path, f"{MVTEC} val/good test"))
    assert list(dataset.skipped) == ["test/1.jpg"]
    masks, needed, held, nothing = dataset.notes
    assert "ground_truth/crack/1.jpg" in masks
    assert "split 'test', because no training photo has 'crack'" in needed
    assert "Holding out the split 'val'" in held and held.endswith(" 1 photo.")
    assert "'good'" in nothing


def test_a_class_that_is_not_learned_does_not_draw_in_its_split(tmp_path):
    root, classes = tree(tmp_path / "set", "train/cat test/cat test/dog"), write(tmp_path / "c.txt", "cat")
    assert read(root, classes=classes) == {"train/cat/1.jpg": "cat"}


def test_splits_and_folders_can_be_picked(tmp_path):
    tree(tmp_path, "a/train/cat a/valid/cat a/test/cat b/train/dog")
    assert len(learned(tmp_path, splits="all")) == len(read(tmp_path, learning=False)) == 4
    assert list(learned(tmp_path, splits="a")) == ["a/train/cat"]
    assert list(learned(tmp_path, splits="VAL, test")) == ["a/test/cat", "a/valid/cat"]
    with pytest.raises(TagsegError, match=r"called 'c'. Choose from 'a', 'b'"):
        learned(tmp_path, splits=["c"])


def picture(path, *, drawn):
    path.parent.mkdir(exist_ok=True)
    square = np.pad(np.full((16, 16), 255, np.uint8), 8)
    Image.fromarray(
        square if drawn else np.random.default_rng(list(path.name.encode())).integers(0, 255, (32, 32), np.uint8)
    ).save(path)


@pytest.mark.parametrize(
    ("kept", "masks"),
    [
        ("cyst/a.png", "cyst/a_mask.png cyst/a_mask_1.png"),
        ("cyst/img_1.jpg", "cyst/mask_1.png"),
        ("cyst/a.jpg", "cyst/a.png"),
        ("cyst/a.jpg", "cyst_masks/b.png"),
        ("cyst/a.jpg cyst/a.png cyst/b_label.jpg with_mask/c.jpg", ""),
    ],
)
def test_masks_are_told_from_photos_by_their_names_and_looks(tmp_path, kept, masks):
    for name in f"{kept} {masks}".split():
        picture(tmp_path / name, drawn=name in masks.split())
    assert list(read(tmp_path)) == kept.split()


def test_a_photo_copied_into_two_folders_has_two_tags(tmp_path):
    first, _ = photos(tmp_path, "cat/1.jpg", "dog/1.jpg")
    shutil.copy(first, tmp_path / "dog/renamed.jpg")
    dataset = read_tags(tmp_path)
    assert given(dataset, tmp_path) == {"cat/1.jpg": "cat+dog", "dog/1.jpg": "dog"}
    assert "a copy of" in dataset.skipped["dog/renamed.jpg"]
    assert read(tmp_path, known=("cat", "dog"))["dog/renamed.jpg"] == "cat+dog"


def test_a_second_copy_of_the_set_inside_it_adds_no_class_and_no_photo(tmp_path):
    root = tree(tmp_path / "set", "cat dog")
    shutil.move(shutil.copytree(root, tmp_path / "pets"), root)
    assert learned(root) == {"cat": "cat", "dog": "dog"}


def test_a_copy_stands_in_for_a_photo_that_is_held_out(tmp_path):
    photos(tmp_path, "test/cat/a.rf.1.jpg", "train/cat/a.rf.2.jpg", "train/cat/a.rf.3.jpg")
    assert read(tmp_path) == {"train/cat/a.rf.2.jpg": "cat"}
