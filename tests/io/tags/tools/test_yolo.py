import pytest
from tagged import given, offers, photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags

BOX, OUTLINE = "0 .5 .5 .2 .2\n", "1 0.1 0.1 0.9 0.1 5e-1 0.9\r\n"


@pytest.mark.parametrize(
    ("images", "labels", "listing", "text"),
    [
        ("images/train", "labels/train", "data.yaml", "path: /gone\ntrain: images/train\nnames: [cat, 007]"),
        ("train/images", "train/labels", "set.yml", "train: ../train/images\nnames:\n  0: cat\n  1: 007"),
        ("obj_train_data", "obj_train_data", "obj.names", "cat\n007\n"),
        ("images", "labels", "labels/classes.txt", "cat\n007\n"),
        ("JPEGImages", "yolo", "classes.txt", "cat\n007\n"),
    ],
)
def test_layouts(tmp_path, images, labels, listing, text):
    photos(tmp_path / images, "a.jpg", "b.png", "c.jpg")
    write(tmp_path / labels / "a.txt", BOX + OUTLINE + "\n" + BOX)
    write(tmp_path / labels / "b.txt", "")
    write(tmp_path / "README.txt", "Boxes.")
    named = write(tmp_path / listing, text)
    for source in [tmp_path, named][: 1 + (named.suffix in (".yaml", ".yml"))]:
        assert read(source, tmp_path / images) == {"a.jpg": "007+cat", "b.png": "", "c.jpg": ""}


def test_splits_and_what_cannot_be_used(tmp_path):
    photos(tmp_path / "set/images", "a.jpg", "b.jpg", "c.jpg", "d.jpg", "new/e.jpg")
    for name, text in {"a": BOX, "b": BOX, "c": "7 0 0 1 1", "d": BOX + "cat 0 0 1 1", "z": BOX}.items():
        write(tmp_path / f"set/labels/{name}.txt", text)
    write(tmp_path / "set/held.txt", "./images/b.jpg\n")
    dataset = read_tags(write(tmp_path / "cfg/d.yaml", "path: ../set\ntrain: images\nval: held.txt\nnames: [cat]"))
    assert given(dataset, tmp_path / "set") == {"images/a.jpg": "cat"}
    assert list(dataset.skipped) == ["images/c.jpg", "images/d.jpg", "images/new/e.jpg", "labels/z.txt"]
    assert "class 7" in dataset.skipped["images/c.jpg"] and "line 2" in dataset.skipped["images/d.jpg"]


def test_label_studios_export_beside_the_photos_that_were_uploaded(tmp_path):
    photos(tmp_path, "mine/my cat.jpg")
    write(tmp_path / "labels/0a1b2c3d-my_cat.txt", BOX)
    write(tmp_path / "classes.txt", "cat")
    assert read(tmp_path) == {"mine/my cat.jpg": "cat"}


def test_labels_with_no_names_ask(tmp_path):
    photos(tmp_path, "cat/a.jpg")
    write(tmp_path / "cat/a.txt", BOX)
    assert [dataset.classes for dataset in offers(tmp_path)] == [("class_0",), ("cat",)]
    write(tmp_path / "data.yaml", "names: [cat")
    with pytest.raises(TagsegError, match="not valid YAML"):
        read_tags(tmp_path)
