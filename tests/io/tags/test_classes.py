import random

import pytest
from tagged import given, photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags
from tagseg.io.tags.classes_file import class_line, read_classes
from tagseg.io.tags.dataset import MAX_CLASSES
from tagseg.io.tags.listing import clean
from tagseg.io.tags.vocabulary import invisible, likely_synonyms


def table(folder, *cells):
    photos(folder, *(f"{i}.jpg" for i in range(len(cells))))
    return write(folder / "t.csv", "file,tags\n" + "".join(f'{i}.jpg,"{cell}"\n' for i, cell in enumerate(cells)))


@pytest.mark.parametrize(
    "text",
    [
        "dog\ncat: kitten, Cats\nbackground: good\n",
        "\ufeff# Pets\r\n\r\n dog  # 3 photos\r\nbackground = GOOD\r\ncat:kitten;cats,\r\n",
        'background: good\ndog:\ncat: "kitten"\nCat: cats',
    ],
)
def test_a_classes_file_picks_orders_merges_and_names_nothing(tmp_path, text):
    source = table(tmp_path, "KITTEN;dog", "cats;bird", "good", "good;dog")
    dataset = read_tags(source, classes=write(tmp_path / "c.txt", text))
    assert dataset.classes == ("dog", "cat")
    assert dataset.tags.tolist() == [[1, 1], [0, 1], [-1, -1], [1, 0]]
    assert dataset.left_out == {"bird": "not in the classes file"}


def test_a_plain_list_takes_names_with_any_punctuation(tmp_path):
    names = ("salt, fine", "#sunset", "part:wheel", "=1+1", "unused")
    classes = write(tmp_path / "classes.txt", "\n".join(("background", *names)))
    assert read_tags(table(tmp_path, ";".join(names[:-1])), classes=classes).classes == names


def test_written_lines_read_back(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        words = [clean("".join(rng.choices('ab :=,;"#', k=4)) + f"{i}" + rng.choice('a#":')) for i in range(3)]
        path = write(tmp_path / "c.txt", class_line(words[0], words[1:]) + "  # note, or: not")
        assert read_classes(path, ()) == {words[0]: words[1:]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# only a comment\n", "names no class"),
        ("cat, dog\n", "line 1: 'cat, dog' is not one class"),
        ("cat: pet\ndog: pet\n", "line 2: 'pet' is under both"),
        ("horse\n", "'cat' is not in the classes file"),
    ],
)
def test_a_bad_classes_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(TagsegError, match=message):
        read_tags(table(tmp_path, "cat"), classes=write(tmp_path / "c.txt", text))


def test_known_classes_are_kept_exactly(tmp_path):
    source = table(tmp_path, "DOG;2019", "kitten", "good", "bird")
    classes = write(tmp_path / "c.txt", "bird\ncat: kitten\nbackground: good")
    dataset = read_tags(source, classes=classes, known=("horse", "dog", "Cat"))
    assert dataset.classes == ("horse", "dog", "Cat")
    assert dataset.tags.tolist() == [[0, 1, 0], [0, 0, 1], [-1, -1, -1], [0, 0, 0]]
    assert set(dataset.left_out) == {"2019", "bird"}


def test_the_tag_background_means_nothing_here_unless_it_is_renamed(tmp_path):
    source = table(tmp_path, "Background", "cat;background")
    dataset = read_tags(source)
    assert (dataset.classes, dataset.tags.tolist()) == (("cat",), [[-1], [1]])
    assert read(source, classes=write(tmp_path / "c.txt", "wall: background")) == {"0.jpg": "wall", "1.jpg": "wall"}


def test_rare_and_invisible_tags_are_left_out_and_named(tmp_path):
    dataset = read_tags(table(tmp_path, *["cat;2019;Nikon;geo:lat=1.5"] * 15, *["Dog"] * 14, "dog;grandma"))
    assert dataset.classes == ("cat", "Dog")
    assert set(dataset.left_out) == {"2019", "Nikon", "geo:lat=1.5", "grandma"}
    assert "too rare" in dataset.left_out["grandma"]


def test_small_sets_and_chosen_classes_lose_nothing(tmp_path):
    assert read_tags(table(tmp_path / "five", "a", "a", "a", "a", "b")).classes == ("a", "b")
    photos(tmp_path / "folders", "rare/1.jpg", *(f"common/{i}.jpg" for i in range(30)))
    assert given(read_tags(tmp_path / "folders"), tmp_path / "folders")["rare/1.jpg"] == "rare"


def test_tags_that_are_all_too_rare_name_the_cause(tmp_path):
    with pytest.raises(TagsegError, match=r"too rare.*classes file"):
        read_tags(table(tmp_path, *(f"tag{i}" for i in range(25))))


def test_the_limit_on_classes(tmp_path):
    names = [f"tag{i}" for i in range(MAX_CLASSES + 1)]
    assert len(read_tags(table(tmp_path, ";".join(names[1:]))).classes) == MAX_CLASSES
    with pytest.raises(TagsegError, match="the limit is 2,000"):
        read_tags(table(tmp_path, ";".join(names)))


def test_what_counts_as_invisible():
    noise = ["2019", "2019-05-01", "nikon d750", "canon eos 5d", "50mm", "iso 400", "uploaded:by=app", "geotagged"]
    things = ["0", "12", "class_7", "f1", "cannon", "canoe", "iphone", "fuji apple", "apple", "n01440764", "part:wheel"]
    assert list(invisible(noise + things)) == noise
    assert list(invisible(["nikon", "d40", "d00", "cat"])) == ["nikon", "d40"]
    assert not invisible(["d40", "50mm", "3d", "cat"]) and not invisible(["17", "2019", "2301"])


def test_likely_synonyms():
    groups = [
        ["cat", "cats", "kittens"],
        ["puppies", "dog"],
        ["bus", "buses"],
        ["traffic light", "traffic_lights", "#trafficlight"],
        ["café", "cafe"],
        *([word] for word in ("glass", "glasses", "grass", "1-2", "12", "class_1", "class_2", "か", "が")),
    ]
    assert likely_synonyms(word for group in groups for word in group) == groups
