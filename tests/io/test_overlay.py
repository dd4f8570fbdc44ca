from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist
from skimage.color import rgb2lab

from tagseg.io.overlay import SIDE, colours, colours_under, draw_overlay, overlay_png, standing_out, write_overlay
from tagseg.types import Prediction


def said(mask, classes=("cat", "dog"), background=True, source=None):
    source = np.full((*mask.shape, 3), 100, np.uint8) if source is None else source
    labels = ("background",) * background + tuple(classes)
    return Prediction(mask, labels, dict.fromkeys(classes, 1.0), 1.0, source=source)


def holds(picture, colour):
    return (np.asarray(picture) == colour).all(-1).any()


def test_colours_are_distinct_and_do_not_depend_on_their_number():
    assert (colours(300)[:20] == colours(20)).all()
    assert pdist(rgb2lab(colours(20))).min() > 20
    assert pdist(rgb2lab(colours(300))).min() > 5
    assert len(np.unique(colours(1024), axis=0)) == 1024
    assert colours(5000).shape == (5000, 3)


@pytest.mark.parametrize("backdrop", [(70, 130, 40), (120, 170, 230), (190, 60, 50)])
def test_colours_change_only_where_they_share_the_hue_of_the_photo(backdrop):
    mask = Image.fromarray(np.arange(13, dtype=np.uint8)[None].repeat(9, 0))
    grey, tinted = (colours_under(Image.new("RGB", (26, 18), c), mask, background=True) for c in ("grey", backdrop))
    assert set(tinted) == set(range(12)) and (standing_out(12, [grey]) == colours(12)).all()
    chosen = standing_out(12, [tinted])
    hues = (lab := rgb2lab(np.vstack([chosen, np.uint8(backdrop)])))[:, 1:] / np.hypot(*lab[:, 1:].T)[:, None]
    assert (hues[:-1] @ hues[-1]).max() < 0.4 and pdist(lab[:-1]).min() > 12
    assert 0 < (chosen != colours(12)).any(1).sum() < 12


def test_a_class_is_tinted_outlined_and_in_the_legend_and_the_rest_is_untouched():
    mask = np.zeros((40, 60), np.uint8)
    mask[10:30, 20:50] = 2
    prediction = said(mask)
    picture = np.asarray(draw_overlay(prediction))
    cat, dog = colours(2)
    assert (picture[:40, :60][mask == 0] == 100).all()
    assert (picture[10, 20:50] == dog).all() and picture[11, 35].max() < 50
    assert np.abs(picture[20, 35] - (0.55 * 100 + 0.45 * dog)).max() < 2
    assert holds(picture[40:], dog) and not holds(picture, cat)
    assert (prediction.source == 100).all()


def test_without_a_background_value_0_is_a_class():
    picture = draw_overlay(said(np.zeros((40, 60), np.uint8), background=False))
    assert picture.getpixel((5, 5)) != (100, 100, 100) and holds(picture, colours(1)[0])


def test_the_users_image_is_not_drawn_on():
    photo = Image.new("RGB", (60, 40), "black")
    draw_overlay(said(np.ones((40, 60), np.uint8), source=photo))
    assert photo.getbbox() is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 4000), (1500, 2000)])
def test_any_photo_and_many_classes_give_a_bounded_jpeg(tmp_path, shape):
    classes = [f"classe {k} é 猫\n" + "long " * k for k in range(300)]
    mask = np.resize(np.arange(301, dtype=np.uint16), shape)
    write_overlay(tmp_path / "a" / "b.jpg", said(mask, classes))
    with Image.open(tmp_path / "a" / "b.jpg") as picture:
        assert picture.format == "JPEG" and picture.width <= SIDE and picture.height <= 2 * SIDE


def test_a_prediction_shows_itself_upright(tmp_path):
    photo, exif = Image.new("RGB", (300, 400), "black"), Image.Exif()
    photo.paste("white", (0, 0, 300, 200))
    exif[0x0112] = 6
    photo.save(tmp_path / "a.jpg", exif=exif)
    picture = Image.open(BytesIO(overlay_png(said(np.zeros((300, 400), np.uint8), source=tmp_path / "a.jpg"))))
    assert picture.format == "PNG" and picture.width == 400
    assert picture.getpixel((10, 10))[0] < 10 and picture.getpixel((390, 10))[0] > 245
