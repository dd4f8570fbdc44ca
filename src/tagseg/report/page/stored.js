// Decisions in the browser's storage, so that tabs and visits share one record.

const [KEPT_STEPS, KEPT_CHANGES] = [200, 300_000]; // What can be undone, if the last step is not larger.
const PRESENCES = [null, true, false];

class StoredDecisions extends Decisions {
  #steps = []; // Each lists the changes that take it back, as codes.
  #text = null;
  #storing = true; // If storage is off or full, the decisions last as long as the page.
  unsaved = false;

  constructor(source, key) {
    super(source);
    this.key = key;
    for (const change of ["storage", "pageshow", "focus"]) addEventListener(change, () => this.restore());
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.restore();
  }

  get undoable() {
    return this.#steps.length > 0;
  }

  decide(changes) {
    this.restore(); // Another tab may have decided since.
    const real = changes.filter(({ photo, tag, present }) => this.get(photo, tag) !== present);
    if (!real.length) return;
    this.#steps.push(real.map(({ photo, tag }) => this.#code({ photo, tag, present: this.get(photo, tag) })));
    this.#store(real);
  }

  undo() {
    this.restore();
    const changes = (this.#steps.pop() ?? []).map((code) => this.#change(code));
    this.#store(changes);
    return changes;
  }

  restore() {
    let text = this.#text;
    try {
      if (this.#storing) text = localStorage.getItem(this.key);
    } catch {
      this.#storing = false;
    }
    if (text === this.#text) return;
    const [codes, steps] = JSON.parse(text) ?? [[], []];
    [this.#text, this.#steps] = [text, steps];
    this.replace(codes.map((code) => this.#change(code)));
  }

  #store(changes) {
    let size = 0;
    const oldest = this.#steps.findLastIndex((step) => (size += step.length) > KEPT_CHANGES);
    this.#steps = this.#steps.slice(Math.min(oldest + 1, this.#steps.length - 1)).slice(-KEPT_STEPS);
    this.apply(changes);
    this.#text = JSON.stringify([this.all().map((change) => this.#code(change)), this.#steps]);
    try {
      localStorage.setItem(this.key, this.#text);
      this.#storing = true;
    } catch {
      this.#storing = false;
    }
    this.unsaved = !this.#storing;
  }

  #code({ photo, tag, present }) {
    return 3 * (photo * this.source.classes.length + tag) + PRESENCES.indexOf(present);
  }

  #change(code) {
    const [cell, classes] = [Math.floor(code / 3), this.source.classes.length];
    return { photo: Math.floor(cell / classes), tag: cell % classes, present: PRESENCES[code % 3] };
  }
}
