// The viewer's panel for a photo's mask: clicks and boxes, marks, and the photo's decisions.
// An item of the viewer may name the `tag` to work on. As a `lead`, it also takes up the tool and says what to do.

const PREPARE_AFTER_MS = 200; // A photo that is only stepped past is never encoded.

class MaskPanel {
  #mode = "look";
  #tag = 0;
  #waiting = new Set(); // Clicks that the server has not answered yet.
  #version = ""; // Of the mask that is shown.
  #prepared = { photo: null, text: "" };

  // `onfinish()` is called after the last lead.
  constructor(source, decisions, viewer, onfinish) {
    Object.assign(this, { source, decisions, viewer, onfinish, aim: new Aim(viewer) });
    const act = (text, key, action, properties) => keyed(text, key, (viewer.keys[key.toLowerCase()] = action), properties);
    const modes = [["Look", "V", "look"], ["Add", "B", "add"], ["Remove", "E", "remove"]].slice(0, source.background ? 3 : 2);
    this.modes = modes.map(([text, key, value]) => act(text, key, () => this.#use(value), { value }));
    this.marks = [act("Right", "Y", () => this.#mark(true), { value: "right" }), act("Wrong", "N", () => this.#mark(false), { value: "wrong" })];
    this.choice = menu("tag", "Class to add to the mask", [["", "Another class…"], ...classOptions(source)]);
    this.choice.oninput = () => this.choice.value && this.#use("add", Number(this.choice.value));
    this.choice.onblur = () => (this.choice.value = "");
    viewer.keys.c = () => this.#use("add", this.#offered[(this.#offered.indexOf(this.#tag) + 1) % this.#offered.length]);
    [this.chips, this.hint, this.lines] = [make("div", { className: "chips" }, this.choice), make("p", { className: "note", role: "status" }), make("ul", { className: "lines" })];
    [this.lead, this.onward] = [make("p", {}), keyed("Next photo", "J", () => viewer.go(viewer.place + 1), { className: "primary" })];
    this.finish = button("Done", () => this.#finish(), { className: "primary" });
    this.prompt = make("section", { className: "prompt" }, this.lead, this.onward, this.finish);
    const section = (title, ...parts) => make("section", {}, make("h3", {}, title), ...parts);
    const segments = (buttons) => make("div", { className: "segments" }, ...buttons);
    this.element = make("fieldset", { className: "mask-panel" }, section("Correct the mask", segments(this.modes), this.chips, this.hint), section("The whole mask is", segments(this.marks)));
    this.decided = section("Decided here", this.lines);
    viewer.panels.prepend(this.prompt, this.element);
    viewer.legend.after(this.decided);
    viewer.addEventListener("photo", () => this.#open());
    viewer.addEventListener("close", () => !viewer.element.open && viewer.item.lead && (this.#mode = "look"));
    viewer.addEventListener("missing", () => this.#update());
    decisions.addEventListener("change", () => viewer.element.open && this.#update());
    decisions.addEventListener("listed", () => viewer.element.open && this.#list());
  }

  // The classes that get a chip.
  get #offered() {
    const { photo } = this.viewer;
    return [...new Set([...this.decisions.tags(photo), ...this.source.masked[photo], this.#tag])];
  }

  #open() {
    const [{ source, viewer }, { item, photo }] = [this, this.viewer];
    const own = [...this.decisions.tags(photo), ...source.masked[photo]];
    this.#version = source.versionOf(photo);
    this.prompt.hidden = !item.lead;
    if (item.lead) {
      const { name } = source.classes[item.tag];
      this.lead.replaceChildren("Where is ", make("b", {}, name), " most wrong? Click in the middle of that. If all is right, mark it so.");
      this.finish.hidden = !(this.onward.hidden = viewer.place === viewer.items.length - 1);
    }
    this.#use(item.lead && this.#mode === "look" ? "add" : this.#mode, item.tag ?? (own.includes(this.#tag) ? this.#tag : own[0]));
    this.#list();
  }

  #finish() {
    this.viewer.element.close();
    this.onfinish();
  }

  #use(mode, tag = this.#tag) {
    [this.#mode, this.#tag] = [mode, tag];
    const box = ([left, top, right, bottom], event) => {
      const [width, height] = [right - left, bottom - top];
      this.#click({ x: left + (width >> 1), y: top + (height >> 1), width, height }, event);
    };
    this.viewer.tool = mode === "look" ? null : { click: (pixel, event) => this.#click(pixel, event), box };
    if (mode === "look") this.aim.reset();
    else this.#prepare();
    this.#update();
  }

  async #prepare() {
    const { source, viewer, viewer: { photo } } = this;
    if (this.#prepared.photo === photo && !this.#prepared.failed) return;
    const state = (this.#prepared = { photo, text: "Preparing this photo for clicks…" });
    await new Promise((done) => setTimeout(done, PREPARE_AFTER_MS));
    if (viewer.photo !== photo) return;
    try {
      await source.ask(`photos/${photo}/open`, { method: "POST" });
      state.text = "";
    } catch ({ message }) {
      Object.assign(state, { text: message, failed: true });
    }
    this.#update();
  }

  // The right button, or Shift, does the opposite.
  async #click(place, { button, shiftKey }) {
    const { source, viewer } = this;
    const removing = source.background && (this.#mode === "remove") !== Boolean(button === 2 || shiftKey);
    const click = { kind: "click", photo: viewer.photo, label: removing ? 0 : this.#tag + Number(source.background), ...place };
    if ([...this.#waiting].some((own) => JSON.stringify(own) === JSON.stringify(click))) return; // A double click
    if (document.body.classList.contains("bare")) toggleMasks();
    viewer.hidden.delete(this.#tag);
    this.#waiting.add(click);
    this.#update();
    await this.decisions.save([click]);
    this.#waiting.delete(click);
    this.#update();
  }

  // Pressing it again takes it back. Nobody can judge a mask that is not there yet.
  #mark(right) {
    const { decisions, viewer, viewer: { photo } } = this;
    if (this.#waiting.size || viewer.missing || !viewer.stage.panes[0].mask) return;
    const { mark } = decisions.outcome(photo);
    if (mark?.right === right) decisions.withdraw([{ id: mark.id, kind: "mark", value: right, photo }]);
    else decisions.save([{ kind: "mark", photo, right, version: this.#version }]);
  }

  #update() {
    const { source, viewer, viewer: { photo } } = this;
    const { clicks, mark, version } = this.decisions.outcome(photo);
    const waiting = [...this.#waiting].filter((click) => click.photo === photo);
    if (version !== this.#version) viewer.showMasks();
    this.#version = version;
    this.element.disabled = viewer.missing;
    viewer.stage.element.classList.toggle("waiting", waiting.length > 0);
    viewer.mark("clicks", [...clicks, ...waiting].map((click) => this.#marker(click)));
    for (const one of this.modes) one.ariaPressed = one.value === this.#mode;
    for (const one of this.marks) one.ariaPressed = mark?.right === (one.value === "right");
    const chip = (tag) => {
      const properties = { type: "button", className: "chip", title: "Add this class to the mask (C)", onclick: () => this.#use("add", tag) };
      return make("button", { ...properties, ariaPressed: tag === this.#tag && this.#mode === "add" }, swatch(source, tag), source.classes[tag].name);
    };
    keepingFocus(this.chips, () => {
      for (const old of this.chips.querySelectorAll("button")) old.remove();
      this.choice.before(...this.#offered.map(chip));
    });
    this.choice.hidden = this.#offered.length === source.classes.length && !this.choice.value;
    this.hint.textContent = this.#advice(mark);
  }

  #advice(mark) {
    const { source, viewer } = this;
    if (this.#mode === "look") return `Choose ${source.background ? "Add or Remove" : "Add"}, then click in the photo.`;
    if (this.#prepared.text) return this.#prepared.text;
    if (source.drawn.includes(viewer.photo) && mark?.right !== false) return "Clicks do not spread over your own true mask. To click over it, mark it as wrong.";
    if (this.#mode === "remove") return "Click what does not belong, or drag a box to clear all of it.";
    return `Click ${source.classes[this.#tag].name}, or drag a box round it. ${source.background ? "A right click removes." : "To remove a class, add the right one."}`;
  }

  #marker({ label, x, y, width, height }) {
    const own = this.source.classes[label - Number(this.source.background)];
    const [left, top, colour] = [x - (width >> 1), y - (height >> 1), own?.colour ?? "#fff"];
    return width ? { box: [left, top, left + width, top + height], colour } : { x, y, colour, text: own ? "+" : "−" };
  }

  #list() {
    const { source, decisions, viewer } = this;
    const own = decisions.linesAbout(viewer.photo).reverse();
    const item = (line) => make("li", {}, make("span", {}, describe(source, line)), withdrawButton(decisions, line));
    keepingFocus(this.lines, () => this.lines.replaceChildren(...own.map(item)), viewer.stage.element);
    this.decided.hidden = !own.length;
  }
}
