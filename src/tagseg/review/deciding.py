"""From what the page asks to what the journal keeps. Photos, classes and labels come as numbers of the run."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from tagseg.errors import TagsegError
from tagseg.review.asking import pick_points
from tagseg.review.desk import View
from tagseg.review.journal import UNDO, Click, Decision, Ledger
from tagseg.review.outcome import outcome_of
from tagseg.types import BACKGROUND, Array


class Stale(TagsegError):
    """The page shows what is no longer so."""


class Unknown(TagsegError):
    """The run has nothing of that number."""


def among(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise Unknown(f"This run has no {what} {index}. It has {count}, counted from 0.")
    return index


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SetTag(Request):
    kind: Literal["tag"]
    photo: int
    tag: int
    present: bool

    def decision(self, view: View, _: Ledger) -> Decision:
        return _about(view, self.photo, kind="tag", tag=_class(view, self.tag), value=self.present)


class DecideFix(Request):
    kind: Literal["fix"]
    fix: int
    accept: bool

    def decision(self, view: View, _: Ledger) -> Decision:
        fix = view.run.fixes[among(self.fix, len(view.run.fixes), "fix")]
        present = self.accept != view.run.is_removal(fix)
        return _about(view, fix.photo, kind="tag", tag=_class(view, fix.tag), value=present)


class AddClick(Request):
    kind: Literal["click"]
    photo: int
    x: int
    y: int
    label: int
    width: NonNegativeInt = 0
    height: NonNegativeInt = 0

    def decision(self, view: View, _: Ledger) -> Decision:
        labels, mask = view.run.gallery.labels, _own_mask(view, self.photo)
        height, width = mask.shape
        if not (0 <= self.x < width and 0 <= self.y < height):
            raise Unknown(f"The pixel {self.x}, {self.y} is outside the photo, which is {width} x {height}.")
        left, top = self.x - self.width // 2, self.y - self.height // 2
        inside = 0 <= left <= width - self.width and 0 <= top <= height - self.height
        if bool(self.width) != bool(self.height) or not inside:
            raise Unknown(f"A box needs a width and a height, and must lie within the photo's {width} x {height}.")
        tag, over = labels[among(self.label, len(labels), "label")], _label(view, mask[self.y, self.x])
        return _about(
            view, self.photo, kind="click", clicks=(Click(self.x, self.y, tag, self.width, self.height, over),)
        )


class MarkMask(Request):
    kind: Literal["mark"]
    photo: int
    right: bool
    version: str

    def decision(self, view: View, ledger: Ledger) -> Decision:
        view.run.gallery.checked(_row(view, self.photo))
        outcome = outcome_of(view.run, ledger, self.photo)
        if outcome.version != self.version:
            raise Stale("This mask was changed in another tab. Look at it again.")
        frozen, shows = view.easel.freeze(view.easel.mask(self.photo, outcome)) if self.right else ("", ())
        return _about(view, self.photo, kind="mark", value=self.right, frozen=frozen, shows=shows)


class PickMask(Request):
    kind: Literal["pick"]
    choice: int
    picked: int | None

    def decision(self, view: View, _: Ledger) -> Decision:
        gallery, choices = view.run.gallery, view.run.doubts.choices
        name, file, masks = choices[among(self.choice, len(choices), "choice")]
        if self.picked is not None:
            among(self.picked, len(masks), "mask to pick")
        mask = _own_mask(view, row := gallery.by_name.get(file, -1))
        inside, outside = pick_points(masks, self.picked, (mask.shape[1], mask.shape[0]))
        clicks = [Click(x, y, name, over=_label(view, mask[y, x])) for x, y in inside]
        if gallery.record["background"]:
            clicks += [Click(x, y, BACKGROUND, over=_label(view, mask[y, x])) for x, y in outside]
        # What is not this class may well be another one.
        kept = tuple(click for click in clicks if click.tag == name or click.over in (name, BACKGROUND))
        return _about(view, row, kind="pick", tag=name, picked=self.picked, clicks=kept)


class Answer(Request):
    kind: Literal["answer"]
    photo: int
    tag: int
    right: bool

    def decision(self, view: View, _: Ledger) -> Decision:
        name = _class(view, self.tag)
        if self.photo not in view.samples[self.tag].rows:
            raise Unknown(f"Photo {self.photo} is not in the sample of {name}. Mark its mask instead.")
        return _about(view, self.photo, kind="answer", tag=name, value=self.right)


AnyRequest: TypeAlias = Annotated[
    SetTag | DecideFix | AddClick | MarkMask | PickMask | Answer, Field(discriminator="kind")
]


def undoing(view: View, ids: list[int], ledger: Ledger) -> list[Decision]:
    """Those that are undone already, as by another tab, are passed over."""
    if unknown := set(ids) - ledger.by_id.keys():
        raise Unknown(f"There is no decision {min(unknown)}.")
    standing = sorted({own.id for own in ledger.standing} & {*ids})
    return [Decision(kind=UNDO, undoes=own, run=view.run.gallery.id) for own in standing]


def _row(view: View, row: int) -> int:
    return among(row, len(view.run.gallery.names), "photo")


def _class(view: View, k: int) -> str:
    classes = view.run.gallery.classes
    return classes[among(k, len(classes), "class")]


def _label(view: View, value: int) -> str:
    """With no background, a pixel that has no data has no label."""
    labels = view.run.gallery.labels
    return labels[value] if value < len(labels) else ""


def _own_mask(view: View, row: int) -> Array:
    view.run.gallery.checked(_row(view, row))
    return view.run.gallery.mask(row)


def _about(view: View, row: int, **said: Any) -> Decision:
    gallery = view.run.gallery
    return Decision(file=gallery.sources[_row(view, row)], digest=gallery.digest(row), run=gallery.id, **said)
