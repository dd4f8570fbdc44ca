"""What a photo's decisions come to. Where two disagree, the later one wins."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256

from tagseg.review.journal import CLICK, MARK, PICK, TAG, Click, Decision, Ledger
from tagseg.review.run import Run
from tagseg.types import BACKGROUND


@dataclass
class Outcome:
    tags: dict[str, bool] = field(default_factory=dict)
    """Whether each decided class is present. A click on a class says that it is."""
    clicks: list[tuple[Decision, Click]] = field(default_factory=list)
    mark: Decision | None = None
    base: Decision | None = None
    """The mark whose frozen mask is shown in place of the run's. Clicks that reopen it lie over it until learned."""

    @property
    def painted(self) -> tuple[Click, ...]:
        """The clicks that the base does not hold yet."""
        return tuple(click for own, click in self.clicks if not self.base or own.id > self.base.id)

    @property
    def rejected(self) -> bool:
        """Whether the mask is marked as wrong, which sets the user's true mask aside."""
        return bool(self.mark and not self.mark.value)

    @property
    def version(self) -> str:
        """Differs between outcomes whose masks may differ. It is empty for the run's own mask."""
        parts = self.base and self.base.frozen, self.painted, self.painted and self.rejected
        return sha256(repr(parts).encode()).hexdigest()[:12] if any(parts) else ""


def outcome(run: Run, decisions: Iterable[Decision]) -> Outcome:
    result = Outcome()
    for own in decisions:
        if own.kind == TAG:
            result.tags[own.tag] = bool(own.value)
            if not own.value:
                result.clicks = [(by, click) for by, click in result.clicks if click.tag != own.tag]
            if result.base and (own.tag in result.base.shows) != own.value:
                result.mark = None if result.mark is result.base else result.mark
                result.base = None
        elif own.kind in (CLICK, PICK):
            if own.kind == PICK:
                result.clicks = [(by, click) for by, click in result.clicks if (by.kind, by.tag) != (PICK, own.tag)]
            result.clicks += [(own, click) for click in own.clicks]
            result.tags |= {click.tag: True for click in own.clicks if click.tag != BACKGROUND}
            if own.clicks and result.mark is result.base:
                result.mark = None
            if own.clicks and run.has_learned(own):
                result.base = None
        elif own.kind == MARK:
            result.mark, result.base = own, own if own.value else None
    return result


def outcomes(run: Run, ledger: Ledger) -> dict[int, Outcome]:
    """By row, for the photos of the run that have a decision."""
    found: dict[int, Outcome] = {}
    for digest, decisions in ledger.by_digest.items():
        rows = [row for file in {own.file for own in decisions} for row in run.gallery.rows_of(digest, file)]
        found |= dict.fromkeys(sorted(rows), outcome(run, decisions))
    return found


def outcome_of(run: Run, ledger: Ledger, row: int) -> Outcome:
    if row in run.gallery.unusable or not (run.gallery.digests[row] or run.gallery.usable(row)):
        return Outcome()
    return outcome(run, ledger.by_digest.get(run.gallery.digest(row), ()))
