// Every photo with its whole mask: search, filters, order and a grid.

const QUALITY_BANDS = { low: ["Quality under 50%", 0, 0.5], middle: ["Quality 50% to 75%", 0.5, 0.75], high: ["Quality from 75%", 0.75, Infinity] };

class PhotoBrowser {
  constructor(source, decisions, viewer) {
    Object.assign(this, { source, decisions, viewer, photos: [], total: make("output", {}) });
    this.form = filterForm(
      () => this.#list(),
      searchField("Find a photo"),
      menu("masked", "Class in the mask", [["", "Any mask"], ["none", "Empty mask"], ["lacking", "Mask lacks a tag"], ...classOptions(source, "Mask shows ")]),
      menu("tag", "Tag", [["", "Any tags"], ["none", "No tag"], ["decided", "Tags you decided"], ...classOptions(source, "Tagged ")]),
      menu("quality", "Estimated quality", [["", "Any quality"], ...Object.entries(QUALITY_BANDS).map(([band, [text]]) => [band, text])]),
      menu("order", "Order", [["worst", "Worst first"], ["best", "Best first"], ["given", "As listed"]]),
      this.total,
    );
    this.grid = new Grid("Photos", (place) => this.#tile(place));
    this.empty = make("p", { className: "empty" }, "No photo matches. ", button("Show all", () => this.filter({})));
    this.element = make("div", { className: "browser" }, this.form, this.empty, this.grid.element);
    decisions.addEventListener("change", () => {
      const tiles = [...this.grid.tiles].map(([place, tile]) => [this.photos[place], tile]);
      if (tiles.some(([photo, tile]) => tile.shows !== this.#shows(photo))) return this.grid.refresh();
      for (const [photo, tile] of tiles) tile.lastChild.replaceWith(this.#tags(photo));
    });
    this.#list();
  }

  // Sets the fields `text`, `masked`, `tag`, `quality` and `order`. Those that are not named are reset.
  filter(values) {
    fillForm(this.form, values);
    this.#list();
  }

  // Changes when a decision changes what a tile shows of its mask.
  #shows(photo) {
    const { source } = this;
    return source.standing && source.standing(photo) + source.mask(photo, true);
  }

  #list() {
    const { source, decisions } = this;
    const { text, masked, tag, quality, order } = Object.fromEntries(new FormData(this.form));
    const tests = text.trim() ? [nameTest(source, text)] : [];
    const shown = /^\d/.test(masked) ? Number(masked) : null;
    if (shown !== null) tests.push((photo) => source.masked[photo].includes(shown));
    if (masked === "none") tests.push((photo) => !source.masked[photo].length);
    if (masked === "lacking") tests.push((photo) => decisions.tags(photo).some((own) => !source.masked[photo].includes(own)));
    if (tag === "none") tests.push((photo) => !decisions.tags(photo).length);
    else if (tag === "decided") tests.push((photo) => decisions.of(photo).size);
    else if (tag) tests.push((photo) => decisions.tags(photo).includes(Number(tag)));
    this.quality = (photo) => (shown === null ? source.quality[photo] : source.qualities[photo][source.masked[photo].indexOf(shown)]);
    if (quality) {
      const [, least, under] = QUALITY_BANDS[quality];
      tests.push((photo) => (this.quality(photo) ?? NaN) >= least && this.quality(photo) < under);
    }
    this.photos = [...source.names.keys()].filter((photo) => tests.every((test) => test(photo)));
    if (order !== "given") {
      const ranks = new Float32Array(source.names.length);
      for (const photo of this.photos) ranks[photo] = this.quality(photo) === null ? 2 : (order === "best" ? -1 : 1) * this.quality(photo);
      this.photos.sort((a, b) => ranks[a] - ranks[b]);
    }
    this.total.textContent = (tests.length ? `${count(this.photos.length)} of ` : "") + counted(source.names.length, "photo");
    this.empty.hidden = this.photos.length > 0;
    this.grid.show(this.photos.length);
  }

  #tile(place) {
    const { source, photos } = this;
    const [photo, quality] = [photos[place], this.quality(photos[place])];
    const onclick = async () => this.grid.focus(await this.viewer.open(photos, place));
    const [low, empty] = [quality !== null && quality < QUALITY_BANDS.low[2], source.masked[photo].length ? "" : "empty, "];
    const standing = source.standing?.(photo);
    const badge = standing
      ? make("span", { className: "badge decided" }, standing)
      : make("span", { className: low ? "badge low" : "badge", title: "The mask's estimated quality" }, empty + percent(quality));
    const picture = thumbnail(source, photo, { delay: 70 }); // What is scrolled past is never loaded.
    return make("button", { type: "button", className: "tile", onclick, shows: this.#shows(photo) }, picture, make("span", { className: "line" }, pathLine(source.names[photo], "span"), badge), this.#tags(photo));
  }

  #tags(photo) {
    const tags = this.decisions.tags(photo);
    const names = tags.map((tag) => make("span", {}, swatch(this.source, tag), `${this.source.classes[tag].name} `));
    const className = this.decisions.of(photo).size ? "tags decided" : "tags";
    return make("span", { className, title: `Tagged ${classNames(this.source, tags)}` }, ...(tags.length ? names : ["no tag"]));
  }
}
