// The viewer's panel for a photo's tags: the audit's fixes to decide, and any class to add or remove.

const LESS_SURE_FIXES = 2; // Shown beside those that are flagged.

class TagPanel {
  constructor(source, decisions, viewer) {
    Object.assign(this, { source, decisions, viewer, chips: make("div", { className: "chips" }), cards: make("div", {}) });
    // A menu would add each class that the arrow keys pass, so a button confirms it.
    this.choice = Object.assign(menu("tag", "Class to add", [["", "Add a class…"], ...classOptions(source)]), { required: true });
    const form = filterForm(null, this.choice, make("button", {}, "Add"));
    form.addEventListener("submit", () => this.#set(Number(this.choice.value), true));
    this.element = make("fieldset", { className: "tag-panel" }, this.cards, make("section", {}, make("h3", {}, "Tags"), this.chips, form));
    viewer.panels.append(this.element);
    viewer.toolbar.append(undoButton(decisions));
    Object.assign(viewer.keys, { a: () => this.#settle("accepted"), r: () => this.#settle("rejected"), u: () => decisions.undo() });
    viewer.addEventListener("photo", () => this.#open());
    viewer.addEventListener("missing", () => (this.element.disabled = true));
    decisions.addEventListener("change", () => viewer.element.open && this.#update());
  }

  #open() {
    const { source, decisions, viewer } = this;
    const own = source.fixes.filter((fix) => fix.photo === viewer.photo);
    const flagged = own.filter((fix) => fix.score >= source.flagged).length;
    this.fixes = own.filter((fix, k) => k < flagged + LESS_SURE_FIXES || fix === viewer.item);
    const cards = this.fixes.map((fix) => make("div", { className: "fix", fix }, fixHeading(source, fix), ...fixButtons(decisions, fix)));
    for (const card of cards) for (const type of ["pointerenter", "focusin"]) card.addEventListener(type, () => this.#showEvidence(card.fix));
    this.cards.onpointerleave = () => this.#showEvidence(this.#current);
    this.cards.replaceChildren(...(cards.length ? [make("section", {}, make("h3", {}, "Tags to fix"), ...cards)] : []));
    this.element.disabled = false;
    this.choice.value = "";
    this.#update();
  }

  // The fix that the keys decide: the one that the viewer was opened on, or else the first flagged one left.
  get #current() {
    const open = (fix) => fix.score >= this.source.flagged && this.decisions.about(fix) === "undecided";
    return this.fixes.find((fix) => fix === this.viewer.item) ?? this.fixes.find(open);
  }

  #showEvidence(fix) {
    this.viewer.mark("evidence", fix?.box.length ? [{ box: fix.box }] : []);
  }

  #update() {
    const { source, decisions, viewer } = this;
    const [{ photo }, current] = [viewer, this.#current];
    for (const card of this.cards.querySelectorAll(".fix")) showDecision(decisions, card).ariaCurrent = card.fix === current;
    this.#showEvidence(current);
    const [given, now] = [source.tags[photo], decisions.tags(photo)];
    const focused = [...this.chips.children].indexOf(document.activeElement);
    const chips = [...new Set([...given, ...now])].map((tag) => {
      const [present, { name }] = [now.includes(tag), source.classes[tag]];
      const properties = { className: `chip ${!present ? "removed" : given.includes(tag) ? "" : "added"}`, title: `${present ? "Remove" : "Put back"} ${name}` };
      const onclick = (event) => event.detail < 2 && this.#set(tag, !present);
      return make("button", { type: "button", onclick, ariaLabel: properties.title, ...properties }, swatch(source, tag), make("span", {}, name), present ? " ×" : " ↺");
    });
    this.chips.replaceChildren(...(chips.length ? chips : [make("p", { className: "note" }, "None.")]));
    if (focused >= 0) (chips[focused] ?? viewer.stage.element).focus();
    for (const option of [...this.choice.options].slice(1)) option.disabled = now.includes(Number(option.value));
  }

  // Going back to what the table says takes the decision back.
  #set(tag, present) {
    const { photo, stage } = this.viewer;
    if (this.choice.value) stage.element.focus();
    this.choice.value = "";
    this.decisions.decide([{ photo, tag, present: present === this.source.tags[photo].includes(tag) ? null : present }]);
  }

  #settle(state) {
    const [{ viewer }, fix] = [this, this.#current];
    if (!fix || viewer.missing) return;
    this.decisions.settle([fix], state);
    if (fix === viewer.item) viewer.go(viewer.place + 1);
  }
}
