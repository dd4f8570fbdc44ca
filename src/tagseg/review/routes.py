"""The page's JSON API.

Paths are relative to the page, whose address holds the token. `RUN` is the `run` of `api/state`. After a refit, also
one from the command line, paths with the old `RUN` answer 409: load all again, since the numbers may have changed.

A *photo* is its place in the columns, a *tag* an index into `classes`, and a *label* a mask's value, an index into
`labels`. Pixels are upright. A fault is `{error}`, in words for the user: 403 refused, 404 no such number, 409 stale or
busy, 410 the photo has changed or is gone, 422 a malformed request, 400 and 500 anything else.

GET api/state
    `{run, revision, learning, problem}`, cheap enough to poll. `revision` rises with any tab's decision. `problem` says
    why the fit cannot be repeated, or is "". `learning` is `{state}`: `idle`; `running` with `step`, `done`, `total`
    (or null) and `seconds`; `done`; `cancelled`; or `failed` with `error`.
POST api/learning, DELETE api/learning
    Learn again, or cancel that. Both give `learning`.
GET api/command
    `{command, folder}`: the `tagseg fit` that learns from the decisions, and where their files are. 409 while learning.

GET api/RUN/overview
    `{folder, method, background, warnings, photos, labels, flagged, classes, stale, earlier}`. A class is as in
    `run.json`, with `name`, `colour`, `best`, `worst` and `verified`. Once that has a verdict it is the class's, with
    the `basis` "verified". `verified` has the columns of `verified.csv`, the sample's `photos`, and their `answers`
    (true, false or null). `stale` lists earlier runs' rows of that file. `earlier` says whether there are masks from
    before learning.
GET api/RUN/photos
    Columns: `{names, quality, tags, masked, qualities}`. The last three have a list for each
    photo. They are the given tags and the run's masks: lay `decisions.photos` over them. Beside them, `root`
    is what the names lack of their paths, and `drawn` lists the photos that the user gave a true mask for.
GET api/RUN/fixes
    The audit, surest first: `[{photo, tag, score, wrong, box}]`. A fix is decided if its photo's tag is, and accepted
    if that differs from `wrong`.
GET api/RUN/photos/N/size
    `[width, height]`.
GET api/RUN/photos/N/picture?side=S
    The upright photo, at most S long. With no `side`, it has its own pixels.
GET api/RUN/photos/N/mask?side=S&of=now|run|before&version=V
    A grey PNG of labels, of 8 or 16 bits: `now` with the decisions, the `run`'s own, which is the one to verify, or
    that from `before` learning. Any value past the labels is no label.
    With the photo's `version` (see below), the browser may keep `now`.
POST api/RUN/photos/N/open
    Prepares for clicks, which takes about a second: call it on enlarging a photo. Gives the photo's *outcome*.

GET api/RUN/decisions?since=REVISION
    `{revision, decisions, undone, photos, standing, withdrawn, unusable}`. The first lists hold only what came after
    `since`. `decisions` are the lines of `decisions.jsonl` that stand, oldest first, each with its `photo` (or null),
    that photo's `copies`, why it is `lost` (or ""), and whether it is `new` to the model (null if it teaches nothing).
    `undone` are ids. `photos` has the outcome of each photo that these concern: `{tags: {tag: present}, clicks: [{id,
    label, x, y, width, height}], mark: {id, right} or null, version}`. `version` names its mask, and is "" for the
    run's own. `standing` counts all that stand, and `withdrawn` those that were undone after the model learned them.
    `unusable` says which photos are changed or gone. When that changes, so may any line's `lost`.
POST api/RUN/decisions?side=S
    Takes a list, saved all or none, of
        {kind: "tag", photo, tag, present}
        {kind: "fix", fix, accept}                          `fix` is a place in the audit
        {kind: "click", photo, x, y, label, width?, height?}  a box starts at x - width // 2, and lies in the photo
        {kind: "mark", photo, right, version}               `version` is of the mask that the user saw
        {kind: "pick", choice, picked}                      `picked` is null for none
        {kind: "answer", photo, tag, right}                 for a photo of that class's sample
    Gives `{revision, ids, photos}`, with the outcomes of the photos concerned. If that is one photo and its mask has
    changed, `mask` is the new one, as a data URL, unless it is a pick's or cannot be painted.
POST api/RUN/undo?side=S
    Takes a list of decisions' ids, and answers likewise.

GET api/RUN/choices
    The open ones: `[{choice, tag, photo, masks}]`, where `masks` is their number.
GET api/RUN/choices/N/K
    Mask K of choice N: a small PNG of 0 and 1, to stretch over the photo.
GET api/RUN/leads/TAG?count=N
    The photos to click next for a class.
GET api/RUN/changes
    `[[photo, share]]` for the masks that learning changed, most first.
"""

from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from tagseg.errors import TagsegError
from tagseg.review.asking import next_photos, open_choices
from tagseg.review.browsing import decided, decisions_since, overview, to_json
from tagseg.review.deciding import AnyRequest, Stale, Unknown, among, undoing
from tagseg.review.desk import Desk, View
from tagseg.review.journal import PICK, Decision, Ledger
from tagseg.review.outcome import outcome_of, outcomes
from tagseg.review.pictures import mask_file, mask_url, photo_file
from tagseg.review.verifying import stale_figures

KEEP = {"Cache-Control": "private, max-age=86400"}
router = APIRouter(prefix="/api")


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


OwnDesk = Annotated[Desk, Depends(_desk)]


def _view(run: str, desk: OwnDesk) -> View:
    if (view := desk.view()).run.gallery.id != run:
        raise Stale("The run has been fitted again. Reload the page.")
    return view


OwnView = Annotated[View, Depends(_view)]


async def _row(photo: int, view: OwnView) -> int:
    return among(photo, len(view.run.gallery.names), "photo")


Row = Annotated[int, Depends(_row)]
Side = Annotated[int | None, Query(ge=1)]


def reply(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


@router.get("/state")
def state(desk: OwnDesk) -> Response:
    learning = desk.learning.status  # Read first, so that `done` never comes with the old run.
    run, revision = desk.view().run, desk.journal.read().revision
    return reply(
        {"run": run.gallery.id, "revision": revision, "learning": learning, "problem": run.problem or desk.fault}
    )


@router.post("/learning")
def learn(desk: OwnDesk) -> Response:
    desk.learn()
    return reply(desk.learning.status)


@router.delete("/learning")
def cancel(desk: OwnDesk) -> Response:
    desk.learning.cancel()
    return reply(desk.learning.status)


@router.get("/command")
def command(desk: OwnDesk) -> Response:
    return reply({"command": desk.command(), "folder": str(desk.home)})


@router.get("/{run}/overview")
def classes(desk: OwnDesk, view: OwnView) -> Response:
    more = {"stale": stale_figures(desk.home, view.run), "earlier": bool(view.earlier)}
    return reply(overview(view.run, view.looks, view.figures(desk.journal.read())) | more)


@router.get("/{run}/photos")
def photos(view: OwnView) -> Response:
    return Response(view.columns, media_type="application/json")


@router.get("/{run}/fixes")
def fixes(view: OwnView) -> Response:
    return Response(view.fixes, media_type="application/json")


@router.get("/{run}/photos/{photo}/size")
def size(view: OwnView, row: Row) -> Response:
    return reply(view.run.gallery.size(row))


@router.get("/{run}/photos/{photo}/picture")
def picture(view: OwnView, row: Row, side: Side = None) -> Response:
    view.run.gallery.checked(row)
    content, kind = photo_file(view.run.gallery, row, side)
    return Response(content, headers=KEEP if side else None, media_type=kind)


@router.get("/{run}/photos/{photo}/mask")
def mask(
    desk: OwnDesk,
    view: OwnView,
    row: Row,
    side: Side = None,
    of: Literal["now", "run", "before"] = "now",
    version: str | None = None,
) -> Response:
    outcome = outcome_of(view.run, desk.journal.read(), row)
    if of == "before":
        values = view.earlier.mask(row) if view.earlier else None
    else:
        values = view.easel.mask(row, outcome) if of == "now" else view.run.gallery.mask(row)
    if values is None:
        raise Unknown("This photo has no earlier mask.")
    headers = KEEP if of == "run" or (of == "now" and version == outcome.version) else None
    return Response(mask_file(values, len(view.run.gallery.labels), side), headers=headers, media_type="image/png")


@router.post("/{run}/photos/{photo}/open")
def open_photo(desk: OwnDesk, view: OwnView, row: Row) -> Response:
    view.run.gallery.checked(row)
    view.easel.open(row)
    view.easel.mask(row, outcome := outcome_of(view.run, desk.journal.read(), row))
    return reply(decided(view.run, outcome))


@router.get("/{run}/decisions")
def decisions(desk: OwnDesk, view: OwnView, since: int = 0) -> Response:
    return reply(decisions_since(view.run, desk.journal.read(), since))


@router.post("/{run}/decisions")
def decide(desk: OwnDesk, view: OwnView, asked: list[AnyRequest], side: Side = None) -> Response:
    before = desk.journal.read()
    made = desk.decide(lambda ledger: [own.decision(view, ledger) for own in asked])
    return reply(_effect(view, before, desk.journal.read(), made, side))


@router.post("/{run}/undo")
def undo(desk: OwnDesk, view: OwnView, ids: list[int], side: Side = None) -> Response:
    before = desk.journal.read()
    undone = desk.decide(lambda ledger: undoing(view, ids, ledger))
    after = desk.journal.read()
    return reply(_effect(view, before, after, [after.by_id[own.undoes] for own in undone if own.undoes], side))


def _effect(view: View, before: Ledger, after: Ledger, made: list[Decision], side: int | None) -> dict[str, Any]:
    run = view.run
    rows = [run.gallery.rows_of(own.digest, own.file) for own in made]
    now = {row: outcome_of(run, after, row) for own in rows for row in own}
    effect = {"revision": after.revision, "ids": [own.id for own in made]}
    effect["photos"] = {row: decided(run, own) for row, own in now.items()}
    # A pick's points take seconds to spread, and its user has moved on.
    if now and len({own.digest for own in made}) == 1 and made[0].kind != PICK:
        row = rows[0][0]
        if now[row].version != outcome_of(run, before, row).version:
            with suppress(TagsegError, OSError):  # The decision is saved, so the reply must not be a fault.
                effect["mask"] = mask_url(view.easel.mask(row, now[row]), len(run.gallery.labels), side)
    return effect


@router.get("/{run}/choices")
def choices(desk: OwnDesk, view: OwnView) -> Response:
    gallery, asked = view.run.gallery, []
    for index in open_choices(view.run, desk.journal.read()):
        name, file, masks = view.run.doubts.choices[index]
        asked.append(
            {"choice": index, "tag": gallery.classes.index(name), "photo": gallery.by_name[file], "masks": len(masks)}
        )
    return reply(asked)


@router.get("/{run}/choices/{choice}/{guess}")
def choice_mask(view: OwnView, choice: int, guess: int) -> Response:
    *_, masks = view.run.doubts.choices[among(choice, len(view.run.doubts.choices), "choice")]
    return Response(mask_file(masks[among(guess, len(masks), "mask")], 2, None), headers=KEEP, media_type="image/png")


@router.get("/{run}/leads/{tag}")
def leads(desk: OwnDesk, view: OwnView, tag: int, count: Annotated[int, Query(ge=1)] = 20) -> Response:
    among(tag, len(view.run.gallery.classes), "class")
    return reply(next_photos(view.run, outcomes(view.run, desk.journal.read()), tag, count))


@router.get("/{run}/changes")
def changes(view: OwnView) -> Response:
    return reply(view.earlier.changes() if view.earlier else [])
