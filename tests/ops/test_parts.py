import numpy as np
import pytest
from PIL import Image, ImageDraw

from tagseg.ops.parts import find_parts


def drawn(*shapes, scale=1):
    """A 400 x 300 mask of (method of `ImageDraw`, corners) shapes, enlarged."""
    canvas = Image.new("1", (400, 300))
    for kind, corners in shapes:
        getattr(ImageDraw.Draw(canvas), kind)(corners, fill=1, **{"width": 3} if kind == "line" else {})
    return np.array(canvas).repeat(scale, 0).repeat(scale, 1)


@pytest.mark.parametrize(
    ("shapes", "count"),
    [
        ([], 0),
        ([("rectangle", (5, 5, 6, 6))], 0),
        ([("ellipse", (10, 10, 40, 40)), ("ellipse", (44, 10, 74, 40))], 2),
        ([("ellipse", (10, 10, 40, 40)), ("ellipse", (40, 10, 70, 40))], 1),
        ([("line", (10, 100, 150, 120)), ("line", (158, 121, 300, 90))], 1),
        ([("line", (10, 100, 150, 120)), ("line", (200, 121, 300, 90))], 2),
    ],
    ids=["nothing", "a speck", "spots side by side", "spots that touch", "a broken crack", "two cracks"],
)
@pytest.mark.parametrize("scale", [1, 4])
def test_what_counts_as_one(shapes, count, scale):
    assert len(list(find_parts(drawn(*shapes, scale=scale)))) == count


@pytest.mark.parametrize(
    ("shape", "length", "width"),
    [
        (("ellipse", (101, 50, 180, 89)), 80, 40),
        (("rectangle", (50, 20, 249, 24)), 200, 5),
        (("line", (20, 20, 20, 220, 170, 220)), 350, 3),
        (("line", (20, 20, 120, 120)), 143, 3.5),
    ],
)
@pytest.mark.parametrize("scale", [1, 5])
def test_measures_are_in_the_photos_pixels(shape, length, width, scale):
    mask = drawn(shape, scale=scale)
    [part], (y, x) = find_parts(mask), np.nonzero(mask)
    assert (part.pixels, part.box) == (len(x), (x.min(), y.min(), x.max() + 1, y.max() + 1))
    assert part.centre == pytest.approx((x.mean(), y.mean()))
    assert part.length_and_width() == pytest.approx((scale * length, scale * width), rel=0.06)


def test_a_part_inside_anothers_box_is_not_counted_twice():
    mask = drawn(("rectangle", (10, 10, 200, 200)))
    mask[40:170, 40:170] = False
    mask[90:110, 90:110] = True
    assert [part.pixels for part in find_parts(mask)] == [191**2 - 130**2, 400]
