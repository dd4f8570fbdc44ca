"""How a server, and Label Studio above all, changes the name of a photo that it is given."""

import base64
import re
from contextlib import suppress
from urllib.parse import unquote

_SERVED = re.compile(r"^[a-z][a-z0-9-]+://|^/data/local-files/|[?&](filepath|fileuri)=|(^|[/\\])upload[/\\]")
_PREFIX = re.compile(r"^(\d+-)?[0-9a-f]{8}(-|__)(?=.)")
_STORED_AT = re.compile(r"[?&](?:d|filepath|fileuri)=([^&]*)")


def is_served(name: str) -> bool:
    """Whether a server made the path, so that its folders say nothing of where the photo is here."""
    return bool(_SERVED.search(name) or _PREFIX.match(name.replace("\\", "/").rpartition("/")[2]))


def served_path(address: str) -> str:
    """The path in an address, or in its query. A file in cloud storage has its own address there, in base64."""
    if not (stored := _STORED_AT.search(address)):
        return unquote(address.partition("?")[0])
    path = unquote(stored[1])
    if "fileuri=" in stored[0]:
        with suppress(ValueError):
            return base64.b64decode(path + "==", altchars="-_").decode() if "://" not in path else path
    return path


def upload_key(file: str) -> str:
    """What a file's name shares with that of its upload, which gains a prefix and keeps only safe characters."""
    return re.sub(r"[^-\w.]", "", _PREFIX.sub("", file).strip().replace(" ", "_"))
