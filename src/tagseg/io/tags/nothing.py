"""The tags that mean "nothing here", where no classes file says."""

import re
from collections.abc import Collection, Mapping

from tagseg.io.names import words
from tagseg.types import BACKGROUND

_FAULT = (
    r"(finding|defect|anomal|abnormal|damage|diseas|fault|flaw|infect|affect|lesion|tumou?r|cancer|patholog|crack"
    r"|issue|problem|object)(s|e|es|y|ies|ity|ities|ed|d|ive|ous)?"
)
_ALWAYS = re.compile(
    rf"{BACKGROUND}|good|ok|okay|normal|healthy|nothing(here)?|none|negatives?|(no|non|not|un|without){_FAULT}"
    rf"|{_FAULT}(free|less)"
)
_IF_ALONE = re.compile(
    r"no|neg|absent|free|clean|clear|empty|blank|intact|nominal|pass(ed)?|control|bg"
    r"|(.* )?(good|ok|normal|healthy|negative)( .*)?|.* free"
    rf"|no .*{_FAULT}( .*)?"
)
_NEGATION = re.compile(r"(?:.* )?(?:without|non|not|no|un|ab) (.+)|(?:without|non|not|no)(\w{3,})")
_SIGN = re.compile(r"no (\w+ing|entry|.*turn|vehicles?|horn)\b.*")
_BINARY = ({"0", "1"}, {"0.0", "1.0"}, {"-1", "1"}, {"false", "true"})
SHARED = 0.1
"""A word such as `clear` is a class if it shares more of its photos than this with other tags."""


def nothing_here(photos: Mapping[str, Collection[str]], spellings: Mapping[str, str]) -> list[str]:
    """The keys of the tags that say that a photo holds no class. `photos` has each key's photos."""
    # Unlike the word `none`, `None` is one of the codes that stay tags.
    texts = {tag: " ".join(words(spellings[tag])) for tag in photos if spellings[tag] != "None"}
    sure = {tag for tag, text in texts.items() if _ALWAYS.fullmatch(re.sub(r"^\d+ | ", "", text))}
    rest = {tag: text for tag, text in texts.items() if tag not in sure}
    likely = {min(rest)} if set(rest) in _BINARY else set()
    denied = {tag: found[1] or found[2] for tag, text in rest.items() if (found := _NEGATION.fullmatch(text))}
    for tag, text in rest.items():
        if _IF_ALONE.fullmatch(thing := denied.get(tag, "")):  # `not good` is a class.
            continue
        if _IF_ALONE.fullmatch(text) or (thing and _negates(thing.replace(" ", ""), tag, rest)):
            likely.add(tag)
    others = set().union(*(own for tag, own in photos.items() if tag not in sure | likely)) if likely else set()
    alone = {tag for tag in likely if len(others.intersection(photos[tag])) <= SHARED * len(photos[tag])}
    return sorted(sure | alone)


def _negates(thing: str, tag: str, texts: Mapping[str, str]) -> bool:
    """Whether the tag is the one that says `no fire`, or `not hotdog` beside `hotdog`. Several such are classes."""
    denials = [text for text in texts.values() if text.startswith(("no ", "non ", "not ", "without "))]
    if len(denials) > 1 or _SIGN.fullmatch(texts[tag]) or texts[tag].startswith(("un ", "ab ")):
        return False
    others = [text.replace(" ", "") for other, text in texts.items() if other != tag]
    return texts[tag].startswith("no ") or thing in others or (bool(others) and all(thing in name for name in others))
