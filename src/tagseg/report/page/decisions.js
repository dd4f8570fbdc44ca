// What the user has decided: for a photo and a class, that the class is present (true) or absent (false).
// Accepting a fix, rejecting one and changing a tag by hand are all this. A change is {photo, tag, present}, where a
// `present` of null takes the decision back.
//
// This class holds them for the components to read, and fires "change". A subclass keeps them somewhere. It has:
//
//   decide(changes)  Makes them as one step, and calls `apply` or `replace`. May return a promise.
//   undo()           Takes back the last step likewise. Returns its changes, or a promise of them.
//   undoable         Whether there is a step to take back

const NO_DECISIONS = new Map();

class Decisions extends EventTarget {
  #photos = new Map();

  constructor(source) {
    super();
    this.source = source;
  }

  // A photo's decisions, by tag.
  of(photo) {
    return this.#photos.get(photo) ?? NO_DECISIONS;
  }

  get(photo, tag) {
    return this.of(photo).get(tag) ?? null;
  }

  all() {
    return [...this.#photos].flatMap(([photo, own]) => [...own].map(([tag, present]) => ({ photo, tag, present })));
  }

  // A photo's tags once its decisions are applied.
  tags(photo) {
    const [given, own] = [this.source.tags[photo], this.of(photo)];
    return own.size ? [...new Set([...given, ...own.keys()])].filter((tag) => own.get(tag) ?? true) : given;
  }

  // "accepted", "rejected" or "undecided".
  about({ photo, tag, wrong }) {
    const present = this.get(photo, tag);
    return present === null ? "undecided" : present === wrong ? "rejected" : "accepted";
  }

  // Gives these fixes one of those states.
  settle(fixes, state) {
    return this.decide(fixes.map(({ photo, tag, wrong }) => ({ photo, tag, present: { accepted: !wrong, rejected: wrong, undecided: null }[state] })));
  }

  apply(changes) {
    for (const { photo, tag, present } of changes) {
      if (!this.#photos.has(photo)) this.#photos.set(photo, new Map());
      if (present === null) this.of(photo).delete(tag);
      else this.of(photo).set(tag, present);
    }
    this.dispatchEvent(new Event("change"));
  }

  // These become the only decisions.
  replace(changes) {
    this.#photos.clear();
    this.apply(changes);
  }
}

function undoButton(decisions, onclick = () => decisions.undo()) {
  const element = button("Undo", onclick, { className: "undo", title: "Undo (U)", disabled: !decisions.undoable });
  decisions.addEventListener("change", () => (element.disabled = !decisions.undoable));
  return element;
}
