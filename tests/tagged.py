"""Tiny tagged sets for the readers' tests."""

import itertools
import json
import re
import shlex

import pytest
from PIL import Image

from tagseg.io.tags import read_tags
from tagseg.io.tags.reading import Reading, Unsure

_numbers = itertools.count()


def photo(path, **options):
    """Write a photo whose bytes no other has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    number = next(_numbers)
    image = Image.new("RGB", (8, 8), (number % 256, number // 256 % 256, 0))
    image.save(path, comment=str(number), **options)
    return path


def photos(folder, *names):
    return [photo(folder / name) for name in names]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def given(dataset, root, value=1):
    """Each photo's path below `root`, with its classes of this value joined by `+`."""
    return {
        photo.path.relative_to(root).as_posix(): "+".join(
            name for name, tag in zip(dataset.classes, row, strict=True) if tag == value
        )
        for photo, row in zip(dataset.photos, dataset.tags, strict=True)
    }


def read(source, root=None, **options):
    return given(read_tags(source, **options), root or (source if source.is_dir() else source.parent))


def reading_of(words):
    return Reading(**{option[2:]: value for option, value in zip(words[::2], words[1::2], strict=True)})


def offers(source):
    """The data set that each of the options gives that a refusal offers."""
    with pytest.raises(Unsure) as refusal:
        read_tags(source)
    options = re.findall(r"`(--[^`]*)`", str(refusal.value))
    return [read_tags(source, reading=reading_of(shlex.split(option))) for option in options]
