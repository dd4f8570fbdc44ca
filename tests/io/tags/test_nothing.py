import pytest
from tagged import photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags
from tagseg.io.tags.listing import key
from tagseg.io.tags.nothing import nothing_here


def nothing_among(cells):
    """The tags that mean "nothing here", among photos that each have a cell's tags."""
    with_tag, spellings = {}, {}
    for number, cell in enumerate(cells.split(",")):
        for tag in cell.split("+"):
            with_tag.setdefault(key(tag), set()).add(str(number))
            spellings[key(tag)] = tag
    return [spellings[tag] for tag in nothing_here(with_tag, spellings)]


@pytest.mark.parametrize(
    "cells",
    [
        *(f"{tag},crack" for tag in ("good", "OK", "No Finding", "none", "Negative", "defect-free", "0_no_defect")),
        *(f"{tag},rust" for tag in ("Apple___healthy", "MT_Free", "ok_front", "clean", "Uninfected", "notumor")),
        "healthy+apple,scab+apple",
        "normal,abnormal",
        "good,not good,no good",
        "healthy leaf,non healthy leaf",
        "No_DR,mild,severe",
        "not_hot_dog,hot_dog",
        "NonDemented,MildDemented,VeryMildDemented",
        "0,1",
        "False,True",
        "no,yes",
    ],
)
def test_the_first_tag_means_nothing_here(cells):
    assert nothing_among(cells) == [cells.split(",")[0].split("+")[0]]


@pytest.mark.parametrize(
    "cells",
    [
        "clear+forest,haze+forest",
        "no helmet+helmet,helmet",
        "no entry,stop",
        "no parking,parking",
        "no vest,no hat,cone",
        "unripe,ripe",
        "nose,horse,mouse",
        "free kick,goods,unlabelled",
        "0,1,2",
        "0+1,1",
        "None,NA",
    ],
)
def test_tags_that_only_look_like_it_stay(cells):
    assert nothing_among(cells) == []


def test_such_photos_are_sure_negatives_unless_the_user_wants_the_class(tmp_path):
    root = tmp_path / "set"
    photos(root, "crack/1.jpg", "good/1.jpg")
    for options in ({}, {"classes": write(tmp_path / "c.txt", "crack")}, {"known": ("crack",)}):
        dataset = read_tags(root, **options)
        assert (dataset.classes, dataset.tags.tolist(), dataset.left_out) == (("crack",), [[1], [-1]], {})
        assert "\"nothing here\", which is background: 'good'" in dataset.notes[0]
    for options in ({"classes": write(tmp_path / "c.txt", "good")}, {"known": ("good",)}, {"background": False}):
        assert read(root, **options)["good/1.jpg"] == "good"
    assert read(root, classes=write(tmp_path / "c.txt", "part: good"))["good/1.jpg"] == "part"


def test_a_set_of_nothing_names_the_cause(tmp_path):
    photos(tmp_path, "good/1.jpg")
    with pytest.raises(TagsegError, match=r"'good' means \"nothing here\".*classes file"):
        read_tags(tmp_path)
