"""Which tags are worth a class when no classes file says, and which probably mean the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from tagseg.io.tags.listing import Listing, key
from tagseg.io.tags.nothing import nothing_here

_DATE, _CAMERA = "a date", "about the camera"
_NOT_VISIBLE = {
    _DATE: r"(19|20)\d\d([-/.]?[01]\d([-/.]?[0-3]\d)?)?|\d\d?[-/.]\d\d?[-/.](19|20)?\d\d",
    "a machine tag": r"[a-z]\w*:\w+=.*|(geo|exif|camera|uploaded|foursquare|file):.*|https?://.*|(img|dsc\w?)_?\d{4,}",
    _CAMERA: (
        r"(canon|nikon|sony|pentax|olympus|fuji(film)?|leica|panasonic|lumix|kodak|hasselblad|tamron|nikkor|zeiss|gopro)"
        r"([ -]?(eos|powershot|coolpix|alpha|rebel).*|[ -]?[a-z-]{0,3}\d.*)?|iphone(only|ography|\s?\d.*)"
        r"|dslr|hdr|jpe?g|iso ?\d{2,5}|f/\d+(\.\d)?"
    ),
    "about sharing the photo": (
        r"flickr.*|insta(gram.*|good|daily)|geotagged|explored?|square ?format|(photo|pic) ?of ?the ?day|no ?filter"
        r"|photography|lightroom|photoshop|vsco(cam)?|creative ?commons|project ?365"
    ),
}
_PATTERNS = {reason: re.compile(f"#?(?:{pattern})") for reason, pattern in _NOT_VISIBLE.items()}
_MODEL = re.compile(r"#?((sigma|eos)([ -]?\d.*)?|d[1-9]\d{1,3}|\d{1,4}d(mark\w+)?|f\d+\.\d|\d+(-\d+)? ?mm)")
"""A camera or a lens beside other tags about cameras. Otherwise a code or a size, as `D40` and `10mm` are."""
_SAME = (
    "airplane aeroplane plane aircraft, automobile car, bicycle bike, motorcycle motorbike, sofa couch, television tv, "
    "truck lorry, cat kitten kitty, dog puppy doggy, person people human, child children kid, man men, woman women, "
    "mouse mice, goose geese, leaf leaves, knife knives, wolf wolves, shelf shelves, tooth teeth, foot feet, "
    "sea ocean, rabbit bunny, sidewalk pavement, trash rubbish garbage, cellphone mobilephone smartphone"
)
_FIRST = {word: group.split()[0] for group in _SAME.split(",") for word in group.split()}
_NOT_PLURALS = frozenset({"glasses", "shorts", "woods", "news", "arms", "goods", "pants", "blinds", "greens"})


def fewest_photos(photos: int) -> int:
    """How many photos a free tag needs to become a class. A small set has no long tail to cut."""
    return 1 if photos < 20 else 2 if photos < 100 else 3 if photos < 500 else 5


def unfit_tags(listing: Listing) -> dict[str, str]:
    """The keys of the tags that should not become classes, each with the reason."""
    unfit = {key(tag): reason for tag, reason in listing.spare.items()}
    unfit |= dict.fromkeys(
        listing.spellings.keys() - listing.photos_with.keys() - unfit.keys(), "no photo of it was found"
    )
    if listing.free:
        least = fewest_photos(listing.size)
        unfit = invisible(listing.spellings.keys() - unfit.keys()) | unfit
        for tag, photos in listing.photos_with.items():
            if len(photos) < least:
                unfit.setdefault(tag, too_rare(len(photos), least))
    return unfit


def nothing_tags(listing: Listing) -> list[str]:
    """The keys of the tags that mean "nothing here". Those that name nothing visible have no say in which they are."""
    tags = listing.photos_with.keys() - set(map(key, listing.spare))
    tags -= invisible(tags).keys() if listing.free else set()
    return nothing_here({tag: listing.photos_with[tag] for tag in tags}, listing.spellings)


def too_rare(photos: int, least: int) -> str:
    return f"too rare: on {photos} of the {least} photos that a class needs"


def invisible(tags: Iterable[str]) -> dict[str, str]:
    """The keys that name nothing in a photo, with reasons. If they all look so, they are codes for the classes."""
    reasons = {tag: next((why for why, shape in _PATTERNS.items() if shape.fullmatch(tag)), "") for tag in tags}
    if _CAMERA in reasons.values():
        reasons |= dict.fromkeys(filter(_MODEL.fullmatch, reasons), _CAMERA)
    codes = [tag for tag, reason in reasons.items() if tag.isdigit() and not reason]
    if 2 * len(codes) > len(reasons):  # The classes are numbered, and some numbers look like years.
        reasons |= dict.fromkeys(filter(str.isdigit, reasons), "")
    if all(reasons.values()):
        return {}
    return {tag: f"not visible: {reason}" for tag, reason in reasons.items() if reason}


def likely_synonyms(tags: Iterable[str]) -> list[list[str]]:
    """The keys in groups: singular with plural, with and without accents or spaces, and everyday synonyms."""
    squashed = {tag: _squash(tag) for tag in tags}
    words = {*squashed.values(), *_FIRST}
    groups = defaultdict(list)
    for tag, word in squashed.items():
        single = next((form for form in _singulars(word) if form in words), word)
        groups[_FIRST.get(single, single)].append(tag)
    return list(groups.values())


def _squash(tag: str) -> str:
    """Without Latin accents, a leading `#`, or gaps between letters. `1-2` and `12` stay apart."""
    bare = re.sub(r"(?<=[a-z])[\u0300-\u036f]+|^#", "", unicodedata.normalize("NFD", tag))
    return re.sub(r"(?<=[a-z])[ _-]+(?=[a-z])", "", bare)


def _singulars(word: str) -> list[str]:
    if len(word) < 4 or word in _NOT_PLURALS or not word.endswith("s") or word.endswith("ss"):
        return []
    return [word[:-1], re.sub(r"(?<=[sxzho])es$", "", re.sub(r"ies$", "y", word))]
