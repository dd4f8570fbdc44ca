"""Whether a JPEG's picture is whole. Its end marker does not say: libjpeg paints what is missing before one grey."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

from PIL import Image

START, END, SCAN = 0xD8, 0xD9, 0xDA
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
"""Not an escaped 0xFF, a restart marker or padding, which are part of a scan."""
_END_MARKER = bytes((0xFF, END))
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2
_READ_AHEAD = b"\xff\x00" * 8
"""As much as the decoder looks past a picture's last bit, and too little to finish one that is short."""


@dataclass(frozen=True, slots=True)
class Segment:
    marker: int
    body: bytes
    start: int
    """Of what follows the body, which for a scan is its coded pixels."""
    stop: int


def segments(data: bytes) -> Iterator[Segment]:
    """Those of the file's first picture, with its `END` if that is marked."""
    found = _MARKER.search(data, 2)
    while found and (marker := found[0][1]) != START:
        at = found.end()
        if marker == END:
            yield Segment(END, b"", at, at)
            return
        start = at + int.from_bytes(data[at : at + 2])
        found = _MARKER.search(data, start)
        yield Segment(marker, data[at + 2 : start], start, found.start() if found else len(data))


def checked_jpeg(data: bytes) -> bytes:
    """The file as Pillow must get it to decode a whole picture, and to fail on any other. It may raise `EOFError`."""
    parts = list(segments(data))
    scans = [part for part in parts if part.marker == SCAN]
    frame = next((part for part in parts if part.marker in (*_SEQUENTIAL, _PROGRESSIVE)), None)
    if not (frame and scans):
        return data
    marked, coded = parts[-1].marker == END, data[: scans[-1].stop]
    if not marked:
        coded = coded.rstrip(b"\0")  # What a download that stopped had reserved.
    coded = coded.rstrip(b"\xff")
    if len(scans) == 1:
        return coded + _READ_AHEAD  # With no marker to stop at, the decoder reports that it ran out.
    # Several scans are decoded only at the marker. If the last is short, what follows it changes the picture.
    begun = _every_scan_begun(frame, scans)
    if not (marked and begun) and not ((marked or begun) and _decoded(coded) == _decoded(coded + bytes(range(1, 255)))):
        raise EOFError("its picture stops early")
    return coded + _END_MARKER


def _every_scan_begun(frame: Segment, scans: list[Segment]) -> bool:
    """Whether the scans set out to give every coefficient of every component, down to its last bit."""
    given = set()
    for scan in scans:
        first, last, bits = scan.body[-3:] if frame.marker == _PROGRESSIVE else (0, 63, 0)
        if not bits & 0xF:
            given |= {(component, k) for component in scan.body[1:-3:2] for k in range(first, last + 1)}
    return len(given) >= 64 * frame.body[5]


def _decoded(coded: bytes) -> bytes:
    with Image.open(BytesIO(coded + _END_MARKER), formats=["JPEG"]) as image:
        return image.tobytes()
