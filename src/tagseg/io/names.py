"""What the name of a folder, a file or a sheet says about the photos in it."""

import re
from functools import lru_cache

TRAIN, VALIDATION, TEST = "train", "validation", "test"
TAG_FOLDERS = frozenset({"annotations", "annotation", "labels", "tags", "meta", "metadata"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
CONTAINER = r"(jpe?g|png)?(images?|imgs?)|photos|pictures|pics|data(set)?"
_FILLER = re.compile(rf"{CONTAINER}|jpe?g|png|all|set|part|folder|\d+")
SPLIT_WORDS = {
    TRAIN: "train(ing|val)?",
    VALIDATION: "val(id|idation|idate)?|dev|eval(uation)?",
    TEST: "test(ing)?|holdout|pred(ict|iction)?|unlabell?ed",
}
_SPLITS = {kind: re.compile(rf"({spellings})(set|{CONTAINER})?") for kind, spellings in SPLIT_WORDS.items()}


@lru_cache(maxsize=1 << 12)
def words(name: str) -> tuple[str, ...]:
    """In lower case: `TrainImages2` and `train_images-2` have the same."""
    return tuple(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=1 << 12)
def split_kind(name: str) -> str:
    """`TRAIN`, `VALIDATION` or `TEST` if a word of the name says so, or else ""."""
    kinds = [kind for kind, pattern in _SPLITS.items() if any(map(pattern.fullmatch, words(name)))]
    return "" if not kinds or {TRAIN, TEST} <= {*kinds} else kinds[0]


def telling_words(name: str) -> list[str]:
    """The words that say more than which split this is, or that there are photos here."""
    return [word for word in words(name) if not (_FILLER.fullmatch(word) or split_kind(word))]


def is_bare_split(name: str) -> bool:
    """Whether it can hardly be anything else: `test_images`, but not `test tube`."""
    return bool(split_kind(name)) and not telling_words(name)


@lru_cache(maxsize=1 << 12)
def is_container(name: str) -> bool:
    """Whether the name only says that there are photos here, as `JPEGImages` and `images_001` do."""
    own = words(name)
    return any(re.fullmatch(CONTAINER, word) for word in own) and all(map(_FILLER.fullmatch, own))
