// A viewer that asks one question about each photo, saves the answer, and goes on.
//
// Items are {photo, tag}, with the place of the answer that was `answered`, if any. `masksOf(item)` gives a {title, mask,
// value} for each pane, where only that value is painted, as the item's class. `question(item)` gives {title, note,
// answers}, and an answer is {text, key, request}.

class Quiz {
  #answers = [];
  #busy = false;
  #finished = false;

  constructor(source, decisions, { masksOf, question }) {
    Object.assign(this, { decisions, question, panel: make("section", { className: "quiz" }) });
    const only = async ({ mask, value }, tag) => {
      const [loaded, label] = [await loadMask(mask), tag + Number(source.background)];
      return loaded && { ...loaded, values: new Uint16Array(loaded.values).map((own) => (own === value ? label : 65535)) };
    };
    const viewer = (this.viewer = reviewViewer(source, { masksOf: () => masksOf(viewer.item).map((own) => ({ ...own, mask: only(own, viewer.item.tag) })) }));
    viewer.panels.append(this.panel);
    viewer.keys.u = () => this.#undo();
    viewer.toolbar.append(undoButton(decisions, viewer.keys.u));
    viewer.addEventListener("photo", () => this.#ask());
  }

  // Resolves, on closing, to whether the last item was answered.
  async open(items, place) {
    this.#finished = false;
    await this.viewer.open(items, place);
    return this.#finished;
  }

  // Only what the user has seen can be answered.
  async answer(k) {
    const { viewer, viewer: { stage, place } } = this;
    if (this.#busy || !this.#answers[k] || !stage.image || !stage.panes.every((pane) => pane.mask)) return;
    this.#busy = true;
    const saved = await this.decisions.save([this.#answers[k].request]);
    this.#busy = false;
    if (!saved) return;
    viewer.items[place].answered = k;
    if (viewer.place !== place) return;
    if (place < viewer.items.length - 1) return viewer.go(place + 1);
    this.#finished = true;
    viewer.element.close();
  }

  #ask() {
    const { viewer, panel } = this;
    const { title, note, answers } = this.question(viewer.item);
    for (const { key } of this.#answers) delete viewer.keys[key.toLowerCase()];
    this.#answers = answers;
    const buttons = answers.map(({ text, key }, k) => {
      viewer.keys[key.toLowerCase()] = (event) => event.repeat || this.answer(k);
      return keyed(text, key, (event) => event.detail < 2 && this.answer(k), { ariaPressed: viewer.item.answered === k });
    });
    const progress = make("progress", { max: viewer.items.length, value: viewer.place, ariaLabel: "Photos so far" });
    keepingFocus(panel, () => panel.replaceChildren(make("h2", {}, ...title), make("div", { className: "segments" }, ...buttons), make("p", { className: "note" }, note), progress));
  }

  async #undo() {
    const [{ viewer }, [change]] = [this, await this.decisions.undo()];
    const place = viewer.items.findIndex(({ photo, tag }) => photo === change?.photo && tag === change.tag);
    if (place < 0) return;
    delete viewer.items[place].answered;
    viewer.go(place);
    this.#ask();
  }
}
