"""The photo browser and the enlarged view, in Chromium and in Firefox."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from browsers import DOWN, END, ENTER, ESCAPE, RIGHT
from made_run import make_run
from PIL import Image

from tagseg.io.tags import read_tags

PETS = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"], ["cat", "dog"], [[1, 0], [1, 1], [0, 1], [0, 0]]
FIXES = [("a.jpg", "dog", "missing", 0.99, (20, 15, 60, 30)), ("b.jpg", "cat", "wrong", 0.95, None)]
NAMES = ".tile .path"


def test_a_class_leads_to_its_photos_which_are_searched_filtered_and_sorted(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS), "overview")
    page.click(".class .browse")
    page.wait(lambda: page.texts(NAMES) == ["a.jpg", "b.jpg"])
    for fields, expected in [
        ({"order": "best"}, "ba"),
        ({"masked": "", "tag": "1"}, "cb"),
        ({"masked": "lacking"}, "b"),
        ({"masked": "none", "tag": "none", "quality": "low"}, "d"),
        ({"quality": "high"}, ""),
    ]:
        page.choose(".browser", **fields)
        assert page.texts(NAMES) == [f"{letter}.jpg" for letter in expected]
    page.click(".browser .empty button")
    page.fill(".browser [name=text]", "C.J")
    assert page.texts(NAMES) == ["c.jpg"] and page.texts(".browser output") == ["1 of 4 photos"]


def test_any_tag_is_changed_and_fixes_are_decided_in_the_enlarged_view(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES), "photos")
    page.click(".tile")
    page.wait(lambda: page.texts(".legend label") == ["cat50% of the area, quality 1%"])
    page.type("a" + RIGHT)
    page.click(".viewer [value=rejected]")
    page.type("j")
    page.click(".viewer .chip")
    page.choose(".tag-panel", tag="0")
    page.click(".tag-panel form button")
    page.type("j")
    page.choose(".tag-panel", tag="1")
    page.click(".tag-panel form button")
    page.click(".viewer .undo")
    page.type(ESCAPE)
    page.wait(lambda: "d.jpg" in page.browser.switch_to.active_element.text)
    assert page.texts(".tile .tags") == ["cat dog ", "cat dog ", "cat ", "no tag"]
    assert read_tags(page.download(tmp_path)).tags.tolist() == [[1, 2], [2, 1], [2, -1], [0, 0]]


def test_the_view_zooms_about_the_pointer_and_gives_tools_the_photos_pixels(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS), "photos")
    page.click(".tile")
    page.wait(lambda: page.all(".pane img") and page.all(".legend label"))
    page.run("window.got = []; viewer.tool = {click: ({x, y}) => got.push([x, y]), box: (box) => got.push(box)}")
    scale = page.run("return viewer.stage.scale")
    one, other = (np.round(np.subtract(pixel, (40, 30)) * scale) for pixel in ((30.5, 20.5), (50.5, 35.5)))
    page.drag(".pane", other, one)
    page.wheel(".pane", one, -120)
    page.wait(lambda: page.run("return viewer.stage.scale") > 1.2 * scale)
    page.drag(".pane", one, one)
    assert page.run("return got") == [[30, 20, 51, 36], [30, 20]]
    page.run("viewer.showMasks([0, 3].map((n) => ({title: n, mask: source.mask(n)})))")
    page.run("viewer.mark('clicks', [{x: 1, y: 1}])")
    page.wait(lambda: len(page.all(".pane .dot")) == len(page.all(".pane img")) == 2)
    page.type("1")
    page.wait(lambda: page.one(".pane img").rect["width"] == 80)
    painted = """return [...document.querySelectorAll('.pane canvas')].map((canvas) => [20, 39, 40, 60].map((x) =>
        canvas.getContext('2d').getImageData(canvas.previousSibling.offsetLeft + x, canvas.height / 2, 1, 1)
        .data[3]))"""
    page.run("await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    assert page.run(painted) == [[105, 255, 200, 0], [0] * 4]  # The area, its outline, its casing.


def test_the_page_reads_the_values_of_a_png_of_any_depth(show, tmp_path):
    page, random = show(*make_run(tmp_path, *PETS)), np.random.default_rng(0)
    for mode, most in [("P", 2), ("P", 16), ("P", 256), ("L", 256), ("I;16", 65536)]:
        values = random.integers(3, size=(24, 13)).cumsum(0).cumsum(1) * (1 + most // 300) % most
        picture, file = Image.fromarray(values.astype(np.uint16 if most > 256 else np.uint8)), BytesIO()
        if mode == "P":
            picture.putpalette([0] * 3 * most)
        picture.save(file, "PNG", optimize=mode != "P")  # Which tries all the filters.
        url = f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
        read = page.run(f"return [...(await loadMask('{url}')).values]")
        assert read == values.ravel().tolist()


def test_a_grid_taller_than_any_element_holds_few_tiles_and_reaches_its_last(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS), "photos")
    page.run("""window.long = new Grid('Long', (place) => button(`${place}`));
        browser.grid.element.replaceWith(long.element); long.show(2e6); long.focus(0)""")
    page.type(DOWN + RIGHT)
    assert int(page.browser.switch_to.active_element.text) == page.run("return long.columns") + 1
    page.type(END)
    last, grid = page.browser.switch_to.active_element, page.all(".grid")[0].rect
    assert last.text == "1999999" and len(page.all(".tiles > *")) < 60
    assert grid["y"] < last.rect["y"] < grid["y"] + grid["height"] - last.rect["height"] + 1


def test_a_mailed_page_says_what_it_lacks_and_offers_no_fix_without_its_photo(show, tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.report.PICTURED_FIXES", 1)
    monkeypatch.setattr("tagseg.report.pictures.PHOTOS", 1)
    monkeypatch.setattr("tagseg.report.pictures.BROWSED", 1)
    run, dataset = make_run(tmp_path, *PETS, FIXES)
    dataset.photos[1].path.unlink()
    page = show(run, dataset)
    page.wait(lambda: "1 of the 4 photos. The others come from your disk" in page.texts("#left-out")[0])
    page.wait(lambda: page.texts("p.choice") == ["Not offered without its photo."])
    assert page.texts("[name=accept]") == ["Accept all 1"]
    page.type("jj" + ENTER)
    page.wait(lambda: page.all(".tag-panel:disabled"))
    page.type("a")
    assert page.decisions() == "uu"
    (tmp_path / "photos").rename(tmp_path / "elsewhere")
    page.browser.refresh()
    page.wait(lambda: "1 fix." in page.texts("#withheld")[0])
    assert page.decisions() == "u" and "cannot be shown" in page.texts("#left-out")[0]
