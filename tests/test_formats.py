"""Models and runs that tagseg 0.1.0 saved, and models that are not whole.

The folders in `format-1` were fitted by that release on `drawn` photos. Each `masks.png` holds its masks of one new
photo side by side, without and with tags. To keep them small, the stc model has 16 hidden units, and its last block,
which was left as pretrained, is stored as empty arrays under the names that it was saved with.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from drawn import draw, write_set
from PIL import Image
from safetensors.numpy import load_file, save_file

import tagseg
from tagseg.backbones.dino import DinoNetwork
from tagseg.export import export
from tagseg.methods.stc import networks

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Copies a stored model, whole."""

    def copy(name):
        folder = shutil.copytree(STORED / name, tmp_path / name)
        if name == "stc":
            monkeypatch.setattr(networks, "HIDDEN", 16)
            block, weights = DinoNetwork("small").blocks[11].state_dict(), load_file(folder / "initial.safetensors")
            weights |= {key: block[key.removeprefix("blocks.0.")].numpy() for key, x in weights.items() if not x.size}
            save_file(weights, folder / "initial.safetensors")
        return folder

    return copy


@pytest.mark.parametrize("name", ["fused", "fused-zoom", "fused-detail", "crf", "stc"])
def test_an_old_model_gives_its_old_masks_and_so_does_its_copy(stored, tmp_path, name):
    model, photo = tagseg.load(stored(name)), draw(50, [1, 2])[0]
    said = [model.predict(photo), model.predict(photo, tags=["disc", "stripes"])]
    masks, old = np.hstack([prediction.mask for prediction in said]), np.array(Image.open(STORED / name / "masks.png"))
    for label in range(3):  # Processors differ in precision.
        assert ((masks == label) & (old == label)).sum() > 0.95 * ((masks == label) | (old == label)).sum()
    assert all(0.5 < score <= 1 for score in said[1].scores.values())
    model.save(tmp_path / "copy")
    assert tagseg.load(tmp_path / "copy").predict(photo, tags=["disc", "stripes"]).scores == said[1].scores


def test_an_old_run_predicts_and_exports(tmp_path):
    write_set(tmp_path / "photos", [[1], [2], [1, 2], []] * 3)
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    shutil.copytree(STORED / "fused", run / "model")
    (run / "photos.csv").write_bytes((run / "photos.csv").read_bytes().replace(b"HOME", bytes(tmp_path)))
    assert tagseg.predict(run, tmp_path / "photos/2.png", tmp_path / "new").blank == 0
    export(run, tmp_path / "voc", to="voc")
    exported = np.array(Image.open(tmp_path / "voc/SegmentationClass/2.png"))
    assert np.array_equal(exported, np.array(Image.open(run / "masks/2.png")))


def places(value, path=()):
    """The path of every key in nested dictionaries."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*path, key)
        yield from places(inner, (*path, key))


@pytest.mark.parametrize(("name", "needed"), [("fused", {"zoom"}), ("crf", set()), ("stc", {"keep", "add"})])
def test_a_description_that_lacks_anything_needed_is_refused(stored, tmp_path, name, needed):
    tagseg.load(stored(name)).save(tmp_path / "model")
    file = tmp_path / "model/model.json"
    whole = file.read_text()
    for *above, key in places(json.loads(whole)):
        if len(above) < 2 or key in needed:
            saved = inner = json.loads(whole)
            for step in above:
                inner = inner[step]
            del inner[key]
            file.write_text(json.dumps(saved))
            with pytest.raises(tagseg.TagsegError, match=f"damaged .model.json (lacks '{key}'|lists no stage)"):
                tagseg.load(tmp_path / "model")
