// The tags to fix: cards, filters and keys. No fix is offered whose photo cannot be shown.

const fixVerb = (fix) => (fix.wrong ? "Remove" : "Add");

function fixHeading(source, fix) {
  const score = (Math.floor(100 * fix.score + 1e-6) / 100).toFixed(2);
  return make(
    "h3",
    {},
    make("span", { className: fix.wrong ? "wrong" : "missing" }, fixVerb(fix)),
    make("span", { className: "name" }, source.classes[fix.tag].name),
    make("span", { className: "score", title: `Score ${fix.score}` }, score),
  );
}

// Accept, Reject and Take back, for an element of the class "fix" that `showDecision` keeps up to date.
function fixButtons(decisions, fix) {
  const choice = (text, value, className = "") => button(text, () => decisions.settle([fix], value), { value, className });
  return [make("div", { className: "choice" }, choice("Accept", "accepted"), choice("Reject", "rejected")), choice("Take back", "undecided", "back")];
}

function showDecision(decisions, card) {
  card.dataset.decision = decisions.about(card.fix);
  for (const choice of card.querySelectorAll(".choice button")) choice.ariaPressed = choice.value === card.dataset.decision;
  return card;
}

class FixList {
  #cursor = 0; // The place in the filtered list where the keys go on.
  #offered = []; // The fixes that the button to accept in bulk has counted.
  #unseen = new Set(); // Photos that failed to load.

  constructor(source, decisions, viewer) {
    Object.assign(this, { source, decisions, viewer, fixes: source.fixes, total: make("output", {}) });
    this.pages = new Pages("fix-list", 24, (fix, place) => this.#card(fix, place));
    this.form = filterForm(
      () => this.#list(),
      searchField("Find a photo"),
      menu("tag", "Class", [["", "All classes"], ...classOptions(source)]),
      menu("issue", "Kind of fix", [["", "All fixes"], ["wrong", "Wrong tags"], ["missing", "Missing tags"]]),
      menu("decision", "Decision", [["", "Decided or not"], ["undecided", "Undecided"], ["accepted", "Accepted"], ["rejected", "Rejected"]]),
      make("label", {}, make("input", { type: "checkbox", name: "unsure" }), ` Also those under ${source.flagged}`),
    );
    this.least = make("input", { type: "number", name: "least", min: 0, max: 1, step: "any", value: 0.9, required: true });
    this.accept = make("button", { name: "accept", title: "Accept the undecided fixes that the filters show, on every page" });
    this.bulk = filterForm(() => this.#update(), make("label", {}, "From a score of ", this.least), this.accept, this.total);
    this.bulk.addEventListener("submit", () => decisions.settle(this.#offered, "accepted"));
    this.element = make("div", { onkeydown: (event) => this.#key(event) }, this.form, this.bulk, this.pages.element);
    decisions.addEventListener("change", () => this.#update());
    this.#list();
  }

  // Sets the fields `text`, `tag`, `issue` and `decision`. Those that are not named are reset.
  filter(values) {
    fillForm(this.form, values);
    this.#list();
  }

  // Offers these in place of the source's.
  offer(fixes) {
    this.fixes = fixes;
    this.#list();
  }

  // Focuses the fix at a place, by default where the user left off.
  focus(place) {
    const { items, page, size } = this.pages;
    if (!items.length) return;
    place ??= Math.floor(this.#cursor / size) === page ? this.#cursor : page * size;
    const card = this.pages.reach(clamp(place, 0, items.length - 1));
    card.focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
  }

  // Undoes the last step, and goes to its fix if that is listed.
  async undo() {
    const [one, ...others] = await this.decisions.undo();
    const place = this.pages.items.findIndex((fix) => fix.photo === one?.photo && fix.tag === one.tag);
    if (place >= 0 && !others.length && this.element.checkVisibility()) this.focus(place);
  }

  #list() {
    const { source, decisions } = this;
    const { text, tag, issue, decision, unsure } = Object.fromEntries(new FormData(this.form));
    const named = nameTest(source, text);
    const matching = this.fixes.filter(
      (fix) => (!tag || fix.tag === Number(tag)) && (!issue || fix.wrong === (issue === "wrong")) && (!decision || decisions.about(fix) === decision) && named(fix.photo),
    );
    const otherwise = matching.length
      ? `None is flagged. Less sure ones, under ${source.flagged}: ${count(matching.length)}.`
      : source.fixes.length
        ? "Nothing matches these filters."
        : "The model doubts none of your tags.";
    this.pages.show(unsure ? matching : matching.filter((fix) => fix.score >= source.flagged), otherwise);
    this.#cursor = 0;
    this.#update();
  }

  #update() {
    const { decisions, pages } = this;
    for (const card of pages.list.querySelectorAll(".fix")) showDecision(decisions, card);
    const least = this.least.valueAsNumber;
    this.#offered = pages.items.filter((fix) => fix.score >= least && decisions.about(fix) === "undecided" && !this.#unseen.has(fix.photo));
    Object.assign(this.accept, { textContent: `Accept all ${count(this.#offered.length)}`, disabled: !this.#offered.length });
    this.total.textContent = `${count(pages.items.length)} listed`;
    this.bulk.hidden = !pages.items.length;
  }

  #card(fix, place) {
    const { source, decisions } = this;
    const onmissing = () => {
      this.#unseen.add(fix.photo);
      card.querySelector(".choice").replaceWith(make("p", { className: "choice" }, "Not offered without its photo."));
      this.#update();
    };
    const enlarge = async () => this.focus(await this.viewer.open(this.pages.items, place));
    const card = make(
      "article",
      { className: "fix", tabIndex: 0, ariaLabel: `${fixVerb(fix)} ${source.classes[fix.tag].name}: ${source.names[fix.photo]}`, fix, place },
      Object.assign(thumbnailButton(source, fix.photo, enlarge, { only: fix.tag, box: fix.box, onmissing }), { tabIndex: -1 }),
      fixHeading(source, fix),
      make("p", {}, `Tagged ${classNames(source, source.tags[fix.photo])}`),
      make("p", {}, `Mask shows ${classNames(source, source.masked[fix.photo])}`),
      pathLine(source.names[fix.photo]),
      ...fixButtons(decisions, fix),
    );
    for (const type of ["focusin", "click"]) card.addEventListener(type, () => (this.#cursor = place));
    return showDecision(decisions, card);
  }

  #key(event) {
    const card = event.target.closest(".fix");
    if (!card) return;
    const move = (by) => () => this.focus(card.place + by);
    const settle = (state) => () => {
      if (!this.#unseen.has(card.fix.photo)) this.decisions.settle([card.fix], state);
      this.focus(card.place + 1);
    };
    const keys = { j: move(1), k: move(-1), arrowright: move(1), arrowleft: move(-1), a: settle("accepted"), r: settle("rejected") };
    if (card === event.target) keys.enter = () => card.firstChild.click();
    onKey(event, keys);
  }
}
