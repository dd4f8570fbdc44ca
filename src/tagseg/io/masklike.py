"""The names that people give to masks, and to the photos beside them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from tagseg.io.names import CONTAINER, SPLIT_WORDS, is_bare_split, is_container

_WORD = (
    r"masks?|(seg|bin|binary|gt)[_ -]?masks?|seg|segmentations?|gt|ground[_ -]?truths?|labels?|anno|annot|annotations?"
    r"|manual|label_?ids"
)
_MASK_ENDING = re.compile(rf"(?i)([_ .-]+(gtfine|{_WORD}))+([_ -]?\d{{1,2}}| ?\(\d{{1,2}}\))?$")
_MASK_START = re.compile(rf"(?i)^({_WORD})([_ .-]+|(?=\d))")
_MASK_FOLDER = re.compile(rf"(?i)(.*[_ .-])?({_WORD})|({_WORD})[_ .-].*|segmentation(class|object)")
_VIEW = r"sat|rgb|raw|inputs?|orig|originals?|leftimg8bit"
_PHOTO_WORD = "|".join([CONTAINER, _VIEW, *SPLIT_WORDS.values()])
_PHOTO_AFFIX = re.compile(rf"(?i)[_ .-]+({_PHOTO_WORD})$|^({_PHOTO_WORD})([_ .-]+|(?=\d))")


def masked_stem(stem: str) -> str:
    """A file's stem less what marks it as a mask: `a` for `a_mask`, `a_mask_1` or `gt_a`. Others stay as they are."""
    bare = _MASK_ENDING.sub("", stem)
    return (_MASK_START.sub("", stem) if bare == stem else bare) or stem


def photo_stem(stem: str) -> str:
    """A file's stem less what marks it as a photo: `7` for `7_sat` or `image_7`. Others stay as they are."""
    return _PHOTO_AFFIX.sub("", stem, count=1) or stem


def is_mask_folder(name: str) -> bool:
    """Whether masks are kept under such a name. So can a class's photos be, as in `with_mask`."""
    return bool(_MASK_FOLDER.fullmatch(name))


def telling_folders(folders: Iterable[str], *, splits: bool) -> list[str]:
    """Those that a mask's path and its photo's should share: none that only say which of the two it holds."""
    return [name for name in folders if not _is_dull(name, splits)]


@lru_cache(maxsize=1 << 12)
def _is_dull(folder: str, splits: bool) -> bool:
    split = not splits and is_bare_split(folder)
    return bool(split or is_mask_folder(folder) or is_container(folder) or re.fullmatch(_VIEW, folder.lower()))
