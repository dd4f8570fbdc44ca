"""The page of `eval --report`."""

import json
import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from browsers import ESCAPE
from masksets import write_masks, write_photos, write_run
from PIL import Image

from tagseg import TagsegError, evaluate
from tagseg.report import comparison

LABELS = "background", "<b>cat</b>", "</script>dog"


def bar(value, length=10):
    mask = np.zeros((12, 20), np.uint8)
    mask[:, :length] = value
    return mask


@pytest.fixture
def sets(tmp_path):
    """The truth numbers its classes the other way round. One photo is gone."""
    pairs = {"right": (1, bar(1)), "half": (1, bar(1, 5)), "missed": (2, bar(0)), "<i>": (0, bar(1, 2))}
    photos = write_photos(tmp_path / "photos", [f"{name}.jpg" for name in pairs])
    run = write_run(tmp_path / "run", photos, [guess for _, guess in pairs.values()], LABELS)
    photos[1].path.unlink()
    true = {name: bar((0, 2, 1)[value]) for name, (value, _) in pairs.items()}
    true["right"][:, -1] = 255
    return run, write_masks(tmp_path / "truth", true, [LABELS[k] for k in (0, 2, 1)])


def embedded(page):
    return json.loads(re.search('id="data">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


def test_the_page_lists_the_worst_first_and_filters_them(sets, tab, tmp_path):
    (page, faults), names = tab, ".photo-list h3"
    faults.clear()
    evaluate(*sets, report=tmp_path / "eval.html")
    page.browser.get((tmp_path / "eval.html").as_uri())
    assert page.texts(names) == ["missed.jpg", "<i>.jpg", "half.jpg", "right.jpg"]
    assert page.texts(".photo-list header p")[:3] == [
        f"{LABELS[2]}: missed",
        f"{LABELS[1]}: false alarm",
        f"{LABELS[1]}: IoU 50%",
    ]
    assert page.texts("#scores td:first-child") == [LABELS[k] for k in (0, 2, 1)]
    page.wait(lambda: len(page.all(".photo-list .layer")) == 8)
    page.click(".thumbnail", 9)
    page.wait(lambda: page.texts(".pane .label") == ["Truth", "Prediction"])
    assert [text.split("%")[0] for text in page.texts(".legend label")] == [
        f"{LABELS[1]}50",
        "ignored5",
        f"{LABELS[1]}50",
    ]
    page.type(ESCAPE)
    page.one("[name=fault]").send_keys("False")
    assert page.texts(names) == ["<i>.jpg"]
    page.browser.get("about:blank")
    assert not faults


def test_both_masks_are_numbered_as_the_prediction(sets, tmp_path):
    evaluate(*sets, report=tmp_path / "eval.html")
    pictures = embedded(tmp_path / "eval.html")["pictures"]
    true, guess = (
        np.array(Image.open(BytesIO(b64decode(pictures[3][side].split(",")[1])))) for side in ("true", "predicted")
    )
    assert true[5, [3, 15, -1]].tolist() == [1, 0, 3] and guess[5, [3, 15, -1]].tolist() == [1, 0, 0]
    assert [picture["blank"] for picture in pictures] == [False, False, True, False]


def test_a_large_set_keeps_its_worst_and_each_classs_worst(sets, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "WORST", 1)
    monkeypatch.setattr(comparison, "WORST_A_CLASS", 1)
    evaluate(*sets, report=tmp_path / "eval.html")
    assert embedded(tmp_path / "eval.html")["names"] == ["missed.jpg", "<i>.jpg"]


def test_only_an_unchanged_page_is_replaced(sets, tmp_path):
    (_, truth), page = sets, tmp_path / "eval.html"
    evaluate(*sets, report=page)
    evaluate(truth, truth, report=page)
    assert all(picture["blank"] for picture in embedded(page)["pictures"])
    with pytest.raises(TagsegError, match="did not write it"):
        evaluate(*sets, report=truth / "classes.txt")
