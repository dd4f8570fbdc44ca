"""The joint CRF through `fit` and `predict`, on drawn discs and squares."""

import csv

import numpy as np
import pytest
from PIL import Image, ImageDraw

import tagseg
from tagseg.errors import TagsegError
from tagseg.export import export
from tagseg.io.masks import write_labels, write_mask

SMALL = {"patches": 100, "topic_count": 8, "coarse": 3, "middle": 6, "fine": 12}
NAMES = ("disc", "square")


def draw(k):
    """A red disc for even k and a blue square for odd, on grey-green noise, and its mask."""
    random = np.random.default_rng(k)
    photo = Image.fromarray((random.normal(0, 6, (96, 96, 3)) + np.array([120, 140, 120])).astype(np.uint8))
    mask = Image.new("L", photo.size)
    left, top = random.integers(6, 44, 2).tolist()
    for image, fill in ((photo, (30, 40, 220) if k % 2 else (220, 30, 30)), (mask, 1 + k % 2)):
        pen = ImageDraw.Draw(image)
        (pen.rectangle if k % 2 else pen.ellipse)((left, top, left + 44, top + 44), fill)
    return photo, np.array(mask)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    for k in range(40):
        draw(k)[0].save(folder / f"{k}.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield folder


def fit(folder, home, tags, *, settings=SMALL, **options):
    home.mkdir(exist_ok=True)
    rows = "".join(f"{folder / f'{k}.png'},{names}\n" for k, names in enumerate(tags))
    (home / "tags.csv").write_text(f"file,tags\n{rows}")
    (home / "classes.txt").write_text("\n".join(sorted({n for names in tags for n in names.split(";") if n})))
    return tagseg.fit(
        home / "tags.csv", home / "run", method="crf", classes=home / "classes.txt", settings=settings, **options
    )


def iou(mask, truth):
    return ((mask == truth) & (truth > 0)).sum() / ((mask > 0) | (truth > 0)).sum()


def flagged(home):
    with (home / "run" / "audit.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if float(row["score"]) >= 0.5]
    return {(row["file"].rsplit("/")[-1], row["tag"], row["issue"]) for row in rows}


@pytest.fixture(scope="module")
def home(folder, tmp_path_factory):
    """A run in which photos 0 to 3 have the other class's tag."""
    home = tmp_path_factory.mktemp("fit")
    fit(folder, home, [NAMES[(k + (k < 4)) % 2] for k in range(40)])
    return home


def test_onnx_is_refused_and_leaves_no_file(home, tmp_path):
    with pytest.raises(tagseg.TagsegError, match="crf model cannot be written as ONNX"):
        export(home / "run", tmp_path / "model.onnx", to="onnx")
    assert not any(tmp_path.iterdir())


def test_new_photos_are_masked(home):
    model = tagseg.load(home / "run")
    for k in range(100, 104):
        photo, truth = draw(k)
        prediction = model.predict(photo)
        assert iou(prediction.mask, truth) > 0.65
        assert prediction.scores[NAMES[k % 2]] > 0.5 > prediction.scores[NAMES[1 - k % 2]]


def test_the_refined_tags_are_the_audit_and_shape_the_mask(home):
    wrong = {(f"{k}.png", NAMES[1 - k % 2], "wrong") for k in range(4)}
    assert flagged(home) == wrong | {(f"{k}.png", NAMES[k % 2], "missing") for k in range(4)}
    mask = np.array(Image.open(home / "run" / "masks" / "0.png"))
    assert np.unique(mask).tolist() == [0, 1]
    assert iou(mask, draw(0)[1]) > 0.5


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (40, 30)])
def test_a_blank_photo_of_any_shape_gets_a_mask(home, shape):
    prediction = tagseg.load(home / "run").predict(np.zeros((*shape, 3), np.uint8))
    assert prediction.mask.shape == shape
    assert np.isfinite([prediction.quality, *prediction.scores.values()]).all()


@pytest.mark.parametrize(
    ("tags", "options"),
    [
        (["disc"], {}),
        (["disc", "", "disc", "", "disc"], {}),
        (["disc;all", "square;all"] * 3, {}),
        (["disc", "square"] + ["disc", ""] * 8, {}),
        (["disc", "square", "disc", "square", "disc"], {"background": False}),
    ],
    ids=["one photo", "one class", "a tag on every photo", "a class with one photo", "no background"],
)
def test_tiny_sets_keep_their_tags(folder, tmp_path, tags, options):
    model = fit(folder, tmp_path, tags, **options)
    assert all(np.isfinite(array).all() for array in model.stage().weights.values())
    assert not [finding for finding in flagged(tmp_path) if finding[2] == "wrong"]
    if "all" not in model.classes:
        assert np.array(Image.open(tmp_path / "run" / "masks" / "0.png"))[draw(0)[1] > 0].mean() == pytest.approx(
            model.labels.index("disc"), abs=0.1
        )


def test_the_ablation_leaves_parts_out_and_photos_past_the_limit_are_masked(folder, tmp_path, home):
    settings = SMALL | {"topics": "off", "correlation": "off", "photos": 10}
    stage = fit(folder, tmp_path, NAMES * 7, settings=settings).stage()
    full = tagseg.load(home / "run").stage().weights
    assert {"topics", "overlap", "cooccurrence"} <= full.keys() - stage.weights.keys()
    assert full["theta"].shape[1] - stage.weights["theta"].shape[1] == SMALL["topic_count"]
    assert (stage.facts["photos"], len(list((tmp_path / "run" / "masks").glob("*.png")))) == (10, 14)


def test_true_masks_teach_what_tags_cannot(folder, tmp_path):
    """Here a class is all that surrounds its shape, which neither the tags nor saliency would suggest."""
    write_labels(tmp_path / "truth", ("background", *NAMES))
    for k in range(6):
        write_mask(tmp_path / "truth" / f"{k}.png", np.where(draw(k)[1], 0, 1 + k % 2).astype(np.uint8))
    model = fit(folder, tmp_path / "fit", NAMES * 4, masks=tmp_path / "truth")
    photo, truth = draw(100)
    assert ((model.predict(photo, tags=["disc"]).mask > 0) == (truth == 0)).mean() > 0.9


@pytest.mark.parametrize("settings", [{"rounds": 0}, {"fine": 5}, {"patches": 10**6}])
def test_impossible_settings_are_named(folder, tmp_path, settings):
    with pytest.raises(TagsegError, match=next(iter(settings))):
        fit(folder, tmp_path, NAMES, settings=settings)
