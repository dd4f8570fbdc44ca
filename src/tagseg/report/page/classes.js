// Each class with its verdict, its figures, and its best and worst masks.

const VERDICTS = ["failed", "check", "sound"];
const [FEWEST_CHIPS, MOST_CHIPS] = [5, 60];

// The verdict and what it rests on. A review adds the basis "verified", with its figure.
function verdictLine({ verdict, basis, iou_masks, verified }) {
  const words = {
    estimated: () => "estimated",
    measured: () => `measured on ${count(iou_masks)} held-out masks`,
    verified: () => `verified: ${verified.right} of ${verified.answered} right`,
  };
  return make("p", { className: `verdict ${verdict}` }, make("b", {}, verdict), `, ${words[basis]()}`);
}

class ClassList {
  #drawn;

  // `onbrowse(values)` and `onfixes(values)` lead to a PhotoBrowser and a FixList, with the values for their `filter`.
  constructor(source, viewer, { onbrowse, onfixes }) {
    Object.assign(this, { source, viewer, onbrowse, onfixes, chips: make("div", { className: "chips" }) });
    this.classes = source.classes.map((entry, tag) => ({ ...entry, tag, flagged: 0 }));
    for (const fix of source.fixes) this.classes[fix.tag].flagged += fix.score >= source.flagged;
    const orders = { given: "As in the masks", verdict: "Worst verdict first", quality: "Lowest quality first", photos: "Fewest photos first", flagged: "Most flagged first" };
    this.form = filterForm(() => this.#list(), searchField("Find a class"), menu("order", "Order", Object.entries(orders)));
    this.pages = new Pages("class-list", 25, (entry) => this.#row(entry));
    this.element = make("div", {}, this.form, this.chips, this.pages.element);
    this.#list();
  }

  // After the source's verdicts or masks may have changed. It stays on its page.
  update() {
    const { page } = this.pages;
    for (const entry of this.classes) Object.assign(entry, this.source.classes[entry.tag]);
    if (this.#drawn === this.#state()) return;
    this.#list();
    if (page) this.pages.turn(page);
  }

  #state() {
    const { source } = this;
    const masks = ({ best, worst }) => [...best, ...worst].map(([photo]) => source.standing?.(photo));
    return JSON.stringify(this.classes.map((entry) => [entry.verdict, entry.basis, entry.verified?.right, masks(entry)]));
  }

  #list() {
    const { text, order } = Object.fromEntries(new FormData(this.form));
    const rank = {
      given: (entry) => entry.tag,
      verdict: (entry) => VERDICTS.indexOf(entry.verdict),
      quality: (entry) => entry.quality ?? -1,
      photos: (entry) => entry.photos,
      flagged: (entry) => -entry.flagged,
    }[order];
    const matching = this.classes.filter((entry) => folded(entry.name).includes(folded(text.trim()))).sort((a, b) => rank(a) - rank(b));
    this.#drawn = this.#state();
    this.pages.show(matching, "No class has that name.");
    const worst = matching.toSorted((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict)).slice(0, MOST_CHIPS);
    this.chips.hidden = matching.length < FEWEST_CHIPS;
    this.chips.replaceChildren(...worst.map((entry) => this.#chip(entry)), matching.length > MOST_CHIPS ? `and ${count(matching.length - MOST_CHIPS)} more` : "");
  }

  // A class that no mask shows leads to the photos that are tagged with it.
  #browse({ tag, masks }) {
    return () => this.onbrowse(masks ? { masked: tag } : { tag });
  }

  #chip(entry) {
    const properties = { type: "button", className: `chip ${entry.verdict}`, title: "Browse its photos", onclick: this.#browse(entry) };
    return make("button", properties, swatch(this.source, entry.tag), make("span", {}, entry.name), " ", make("b", {}, entry.verdict));
  }

  #row(entry) {
    const [{ source }, { tag }] = [this, entry];
    const meter = (label, share) => [make("dt", {}, label), make("dd", {}, make("span", { className: "meter", style: `--value: ${share ?? 0}` }), percent(share))];
    const photos = [...entry.best, ...entry.worst].map(([photo]) => photo);
    const gallery = (label, examples) => {
      const figures = examples.map(([photo, quality]) => {
        const picture = thumbnailButton(source, photo, () => this.viewer.open(photos, photos.indexOf(photo)), { only: tag });
        return make("figure", {}, picture, make("figcaption", { title: "Estimated quality" }, percent(quality)));
      });
      return make("div", { className: "gallery" }, ...(figures.length ? [make("h4", {}, label), ...figures] : []));
    };
    const link = (n, word, onclick) => (n ? button(`${count(n)} ${word}`, onclick, { className: `link ${word}` }) : `0 ${word}`);
    const counts = make("p", {}, link(entry.photos, "tagged", () => this.onbrowse({ tag })), ", ", link(entry.masks, "masked", this.#browse(entry)));
    if (entry.flagged) counts.append(", ", link(entry.flagged, "flagged", () => this.onfixes({ tag })));
    const meters = [meter("Quality", entry.quality), meter("Precision", entry.precision), meter("Recall", entry.recall)];
    if (entry.basis === "measured") meters.unshift(meter("IoU", entry.iou));
    if (entry.basis === "verified") meters.unshift(meter(`Right (${percent(entry.verified.low)} to ${percent(entry.verified.high)})`, entry.verified.share));
    const browse = button("Browse", this.#browse(entry), { className: "browse", ariaLabel: `Browse ${entry.name}` });
    return make(
      "article",
      { className: "class" },
      make("header", {}, browse, make("h3", {}, swatch(source, tag), entry.name), verdictLine(entry), counts, make("dl", {}, ...meters.flat())),
      entry.best.length ? gallery("Best", entry.best) : make("p", { className: "empty" }, "No mask shows this class."),
      gallery("Worst", entry.worst),
    );
  }
}
