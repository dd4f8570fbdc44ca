"""What a table's headings say that their columns hold."""

import re

from tagseg.io.names import words
from tagseg.io.tags.listing import key

_PHOTO = "image|img|photo|picture"
FILE = re.compile(rf"(({_PHOTO})(file)?|(source)?file)(name|path)?s?|fname|(full|relative)?path")
PHOTO_ID = re.compile(rf"({_PHOTO}|file)(id|index|url)")
_ID = re.compile(r"id|index|url|name")
_TAGS = re.compile(
    r"(?:image|photo|user|finding)?(tag|label|keyword|class|categor|choice|subject)(?:e?s|y|ies)?(?:names?|list|ids?)?\d*"
    r"|(diagnos[ie]s|dx|finding|disease|defect|damage|species|breed)s?(?:names?|ids?|(?<!dx)types?)?\d*"
)
PRESENCE = re.compile(
    r"(is|has)?(present|presence)|exists?|visible"
    r"|(tag|label|class|pred(iction)?|model)?(conf(idence)?(score)?|score|prob(a|ability)?|certainty|likelihood)"
)
COUNT = re.compile(r"(object|instance)?count|(num|number|n)(of)?(objects|instances)|quantity|qty")
SPLIT = re.compile(r"(data)?(split|subset|partition)|is(valid|val|test)")
OUTLINES = re.compile(r"encodedpixels|(mask)?rle(mask)?|segmentation")
BOOKKEEPING = re.compile(
    r"unnamed\d*|index(level\d)?|idx|row|id|k?fold|is(valid|val|test|train)|width|height|annotator|leadtime"
    r"|(is)?(occluded|truncated|difficult)|is(crowd|groupof|depiction|inside)|[xy](min|max)"
)
PROSE = re.compile(
    r"(additionalfeature|caption|text|prompt|title|description|note|remark|comment|author|owner|artist|credit|source"
    r"|licen[cs]e|size|format)s?|.*(url|date|time|createdat|updatedat)|date.*"
)
AUDIT_HEADER = ["file", "tag", "issue", "score", "box"]
POINTS_HEADER = ["file", "x", "y", "tag"]
PLAIN_HEADER = ["file", "tags", "not", "confirmed", "left_out", "skipped"]
"""Of the corrected table for tags that came from no table."""


def heading(cell: str) -> str:
    """`File Name`, `file_name` and `filename` are one heading."""
    return re.sub(r"[\W_]", "", key(cell))


def is_file_heading(cell: str) -> bool:
    """Whether it may name the photos. An id of anything may, as `id_code` does."""
    if any(pattern.fullmatch(heading(cell)) for pattern in (FILE, PHOTO_ID, _ID)):
        return True
    return is_id_heading(cell) and not tag_word(cell)


def is_id_heading(cell: str) -> bool:
    return "id" in words(cell) and all(map(str.isalpha, words(cell)))


def tag_word(cell: str) -> str:
    """The word by which a heading says that it holds tags, or "". It is the same for `tag1`, `tag2` and `TagList`."""
    return (found[1] or found[2]) if (found := _TAGS.fullmatch(heading(cell))) else ""
