"""XMP and IPTC keywords, inside the photos and in sidecar files."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree
from PIL import ImageFile, IptcImagePlugin

from tagseg.errors import PhotoError, TagsegError
from tagseg.io.opening import open_photo
from tagseg.io.tags.files import read_xml
from tagseg.io.tags.listing import Entry, Listing, key, some
from tagseg.io.tags.reading import Reading, Unsure
from tagseg.parallel.progress import track

_ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
_SUBJECT = "{http://purl.org/dc/elements/1.1/}subject"
_HIERARCHY = "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject"
_IPTC_KEYWORDS = (2, 25)
_RAW_XMP = "Raw profile type xmp"
_PNG_XMP = (b"XML:com.adobe.xmp", _RAW_XMP.encode())
_CAMERA_FOLDER = re.compile(r"dcim|\d{3}\w{5}|(19|20)\d\d([\W_].*|\d{4})?")
SAMPLE = 60


def keywords_or_folders(root: Path, photos: Sequence[Entry]) -> tuple[bool, list[str]]:
    """Whether the tags are keywords and not the folders' names, and a note if there are both."""
    folders = sorted({tag for photo in photos for tag in photo.tags})
    sample = photos[:: len(photos) // SAMPLE + 1]
    found = [words for words in map(_any_keywords, sample) if words]
    common = 3 * len(found) > len(sample)  # Some photos from the web carry keywords by chance.
    if all(_CAMERA_FOLDER.fullmatch(key(name)) for name in folders) or (len(folders) == 1 and common):
        chosen = bool(found) or any(map(_any_keywords, photos))
        note = f"The folders {some(folders)} are not read as classes. `--format folders` reads them."
        return chosen, [note] * (chosen and len(folders) > 1)
    shown = some(dict.fromkeys(word for words in found for word in words), 3)
    if common:
        raise Unsure(
            f"The photos in {root} have keywords, and also lie in folders that could be classes.",
            [(Reading(format="folders"), f"for {some(folders, 3)}"), (Reading(format="keywords"), f"for {shown}")],
        )
    return False, [f"A few photos have keywords, such as {shown}. `--format keywords` reads those."] * bool(found)


def read_keywords(photos: Sequence[Entry]) -> Listing:
    """`A|B` gives the tag B. A, and the name of the photo's folder, count if the classes file asks for them."""
    entries, spare, parents = [], {}, set()
    leaves: set[str] = set()
    for photo in track(photos, "Reading keywords", len(photos)):
        try:
            flat, branches = _keywords(Path(photo.path))
        except TagsegError as error:
            entries.append(Entry(photo.name, problem=str(error)))
            continue
        above = {name for branch in branches for name in branch[:-1]}
        leaves.update(branch[-1] for branch in branches)
        leaves.update(name for name in flat if name not in above)
        parents |= above
        spare.update(dict.fromkeys(photo.tags, "a folder's name, and the photos have keywords"))
        tags = dict.fromkeys([*flat, *(name for branch in branches for name in branch), *photo.tags])
        entries.append(Entry(photo.name, tuple(tags), path=photo.path, split=photo.split))
    spare |= dict.fromkeys(sorted(parents), "it only groups other keywords")
    used = set(map(key, leaves))
    return Listing("XMP and IPTC keywords", entries, True, {t: why for t, why in spare.items() if key(t) not in used})


def _any_keywords(photo: Entry) -> list[str]:
    with suppress(TagsegError):
        flat, branches = _keywords(Path(photo.path))
        return flat + [branch[-1] for branch in branches]
    return []


def _keywords(photo: Path) -> tuple[list[str], list[list[str]]]:
    """The plain keywords, and the hierarchical ones from root to leaf."""
    sidecars = [base + suffix for base in (photo.stem, photo.name) for suffix in (".xmp", ".XMP")]
    packets = [read_xml(path) for path in map(photo.with_name, sidecars) if path.is_file()]
    words = []
    with open_photo(photo) as image:
        if image.format == "PNG" and _has_late_xmp(photo):
            image.load()
        if packet := image.info.get("xmp") or _raw_profile(image.info.get(_RAW_XMP, "")):
            try:
                packets.append(ElementTree.fromstring(packet.strip(b"\0 \t\r\n")))
            except (ParseError, ValueError, LookupError) as error:
                raise PhotoError(f"{photo}: its XMP is damaged ({error}). Save its keywords again.") from None
        if isinstance(image, ImageFile.ImageFile):
            words += _iptc(image)
    for packet in packets:
        words += _items(packet, _SUBJECT) + _items(packet, _HIERARCHY)
    branches = [word.split("|") for word in words if "|" in word and not word.startswith("darktable|")]
    return [word for word in words if "|" not in word], branches


def _has_late_xmp(png: Path) -> bool:
    """Pillow sees what follows a PNG's pixels only once it has decoded them, so look first whether that pays."""
    late = False
    with png.open("rb") as file:
        file.seek(8)
        while len(start := file.read(8)) == 8:
            size, kind = int.from_bytes(start[:4]), start[4:]
            late |= kind == b"IDAT"
            keyword = file.read(min(size, 20))
            if late and kind in (b"iTXt", b"tEXt", b"zTXt") and keyword.startswith(_PNG_XMP):
                return True
            file.seek(size - len(keyword) + 4, os.SEEK_CUR)
    return False


def _raw_profile(text: str) -> bytes:
    """ImageMagick's form: a name, a length, and then hexadecimal."""
    return bytes.fromhex("".join(text.split()[2:]))


def _items(packet: Element, field: str) -> list[str]:
    """The items of a Bag or a Seq, or the field's own text."""
    return [
        item.text.strip()
        for element in packet.iter(field)
        for item in [element, *element.iter(_ITEM)]
        if item.text and item.text.strip()
    ]


def _iptc(image: ImageFile.ImageFile) -> list[str]:
    try:
        found = (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_KEYWORDS) or []
    except (OSError, SyntaxError):
        return []
    return [_iptc_text(word) for word in (found if isinstance(found, list) else [found]) if word]


def _iptc_text(word: bytes) -> str:
    """IPTC is Latin-1 or UTF-8, and many tools do not declare which."""
    try:
        return word.decode("utf-8")
    except UnicodeDecodeError:
        return word.decode("latin-1")
