"""Which photo and which label a point has."""

import pytest
from PIL import Image
from tagged import photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.points import match_points, read_points
from tagseg.io.tags import read_tags
from tagseg.run.inputs import readable
from tagseg.types import Point


@pytest.fixture
def match(tmp_path):
    """Matches rows to the 8 x 8 photos a (cat) and b (dog). Others are broken, missing, held out and not listed."""
    photos(tmp_path / "set", "a.jpg", "b.jpg", "held.jpg", "other.jpg")
    write(tmp_path / "set/broken.jpg", "no photo")
    tags = "file,tags,split\na.jpg,cat,train\nb.jpg,dog;fox,train\nbroken.jpg,cat,train\ngone.jpg,cat,train\n"
    tags = write(tmp_path / "set/tags.csv", tags + "held.jpg,cat,test")
    classes = write(tmp_path / "classes.txt", "background: lawn\ncat: kitten\ndog")

    def match(*rows, at="set/points.csv", background=True):
        dataset, _ = readable(read_tags(tags, classes=classes, background=background))
        table = read_points(write(tmp_path / at, "\n".join(["file,x,y,tag,width,height", *rows])))
        return match_points(table, dataset, background=background)

    return match


def test_tags_are_read_as_elsewhere(match):
    points = match("b.jpg,0,0,DOG", "a.jpg,7,7,Kitten", "a.jpg,1,1,Background", "a.jpg,2,2,lawn")
    assert points == {0: [Point(7, 7, 1), Point(1, 1, 0), Point(2, 2, 0)], 1: [Point(0, 0, 2)]}
    assert match("a.jpg,3,4,cat", background=False) == {0: [Point(3, 4, 0)]}


@pytest.mark.parametrize("name", ["b.jpg", "../set/B.JPG", "..\\set\\b", "{}/set/b.jpg", "../link/b.jpg"])
def test_a_photo_is_named_from_the_table_or_as_the_tags_name_it(match, tmp_path, name):
    (tmp_path / "link").symlink_to(tmp_path / "set")
    assert match(f"{name.format(tmp_path)},3,4,dog", at="elsewhere/points.csv") == {1: [Point(3, 4, 2)]}


def test_a_namesake_beside_the_table_is_not_the_tagged_photo(match, tmp_path):
    photos(tmp_path / "elsewhere", "b.jpg")
    with pytest.raises(TagsegError, match="not among the tagged photos"):
        match("b.jpg,3,4,dog", at="elsewhere/points.csv")


def test_the_later_of_two_points_on_a_pixel_wins_and_a_box_is_cut_to_its_photo(match):
    points = match("a.jpg,3,3,cat", "a.jpg,3,3,cat,5,4", "a.jpg,3.5,3,dog", "a.jpg,1,7,dog,6,4")
    assert points == {0: [Point(3, 3, 1, 5, 4), Point(3, 3, 2), Point(2, 6, 2, 4, 3)]}


def test_pixels_are_upright(match, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (20, 10)).save(tmp_path / "set/a.jpg", exif=exif)
    assert match("a.jpg,9,19,cat") == {0: [Point(9, 19, 1)]}


def test_points_on_photos_that_are_not_learned_from_are_named_and_left_out(match, caplog):
    assert match("broken.jpg,1,1,cat", "gone.jpg,1,1,cat", "held.jpg,1,1,cat") == {}
    assert "left out: 'broken.jpg', 'gone.jpg', 'held.jpg'" in caplog.text


def test_points_in_the_folder_of_tags_are_not_taken_for_the_tags(tmp_path):
    photos(tmp_path, "cat/a.jpg", "dog/b.jpg")
    write(tmp_path / "points.csv", "file,x,y,tag,width,height\ncat/a.jpg,1,0,dog,,\ncat/a.jpg,0,1,background,,")
    assert read(tmp_path) == {"cat/a.jpg": "cat", "dog/b.jpg": "dog"}
    write(tmp_path / "tags.csv", "file,tags\ncat/a.jpg,fox")
    assert read(tmp_path) == {"cat/a.jpg": "fox"}


def test_every_bad_row_is_named_at_once(match):
    rows = {
        "a.jpg,8,0,cat": "(8, 0) is outside a.jpg, which is 8 x 8",
        "a.jpg,0,-0.5,cat": "(0, -1) is outside",
        "a.jpg,1,1,cat,8,8": "the photo's own size",
        "a.jpg,1,1,dgo": "'dgo' is no class. Write one such as 'dog'",
        "a.jpg,1,1,Fox": "'Fox' is no class (not in the classes file)",
        "a.jpg,1,1,background": "--no-background",
        "c.jpg,1,1,cat": "c.jpg: the file is missing",
        "other.jpg,1,1,cat": "not among the tagged photos",
    }
    with pytest.raises(TagsegError) as error:
        match(*rows, background=False)
    for line, (said, cause) in enumerate(zip(str(error.value).splitlines()[1:], rows.values(), strict=True), 2):
        assert said.startswith(f"  line {line}: ") and cause in said
