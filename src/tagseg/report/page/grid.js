// A scrolling grid of any length that keeps only the rows in sight in the document.

// Browsers cut an element off at 17 to 33 million device pixels. A longer grid moves faster than it is scrolled.
const TALLEST = 5_000_000;
const [TILE_WIDTH, TILE_CAPTION, TILE_GAP] = [220, 46, 10];

class Grid {
  // `draw(place)` makes the button at a place.
  constructor(label, draw) {
    Object.assign(this, { draw, length: 0, cursor: 0, tiles: new Map(), columns: 1, pitch: 1, height: 0 });
    this.rows = make("div", { className: "tiles", style: `gap: ${TILE_GAP}px` });
    this.space = make("div", { className: "space" }, this.rows);
    this.element = make("div", { className: "grid", role: "group", ariaLabel: label, tabIndex: -1 }, this.space);
    this.element.onscroll = () => this.#fill();
    this.element.onkeydown = (event) => this.#key(event);
    new ResizeObserver(() => this.#measure()).observe(this.element);
  }

  show(length) {
    Object.assign(this, { length, cursor: 0, top: 0 });
    this.tiles.clear();
    this.rows.replaceChildren();
    this.#measure();
  }

  // Draws the tiles in sight anew.
  refresh() {
    const focused = this.rows.contains(document.activeElement);
    this.tiles.clear();
    this.rows.replaceChildren();
    this.#fill();
    if (focused) this.tiles.get(this.cursor)?.focus({ preventScroll: true });
  }

  focus(place) {
    if (!this.length || !this.height) return;
    this.cursor = clamp(place, 0, this.length - 1);
    const row = Math.floor(this.cursor / this.columns) * this.pitch;
    this.#scroll(clamp(this.top, row + this.pitch - this.height, row));
    this.tiles.get(this.cursor).focus({ preventScroll: true });
  }

  // The first photo in sight stays there when the window changes.
  #measure() {
    const width = this.rows.clientWidth;
    this.height = this.element.clientHeight;
    if (!this.height) return;
    const first = Math.round((this.top ?? 0) / this.pitch) * this.columns;
    this.columns = Math.max(Math.floor(width / TILE_WIDTH), 2);
    this.pitch = Math.round(0.75 * ((width + TILE_GAP) / this.columns - TILE_GAP)) + TILE_CAPTION + TILE_GAP;
    const whole = Math.ceil(this.length / this.columns) * this.pitch;
    this.speed = whole > TALLEST ? (whole - this.height) / (TALLEST - this.height) : 1;
    this.space.style.height = `${Math.min(whole, TALLEST)}px`;
    this.rows.style.gridTemplateColumns = `repeat(${this.columns}, minmax(0, 1fr))`;
    this.rows.style.gridAutoRows = `${this.pitch - TILE_GAP}px`;
    this.#scroll(Math.floor(first / this.columns) * this.pitch);
  }

  #scroll(top) {
    this.element.scrollTop = top / this.speed;
    this.#fill();
  }

  #fill() {
    if (!this.element.clientHeight) return;
    const { columns, pitch, tiles, element } = this;
    this.top = element.scrollTop * this.speed;
    const row = Math.max(Math.floor(this.top / pitch) - 1, 0);
    const [first, end] = [row * columns, Math.min((Math.ceil((this.top + this.height) / pitch) + 1) * columns, this.length)];
    for (const [place, tile] of tiles) {
      if (place >= first && place < end) continue;
      if (tile === document.activeElement) element.focus({ preventScroll: true });
      tile.remove();
      tiles.delete(place);
    }
    const top = Math.min(Math.round(this.top / pitch) * columns, end - 1);
    if (this.cursor < first || this.cursor >= end) this.cursor = Math.max(top, 0);
    for (let place = end - 1; place >= first; place--) {
      if (!tiles.has(place)) {
        tiles.set(place, Object.assign(this.draw(place), { onfocus: () => (this.cursor = place) }));
        this.rows.insertBefore(tiles.get(place), tiles.get(place + 1) ?? null);
      }
      tiles.get(place).tabIndex = place === this.cursor ? 0 : -1; // The grid is one stop for Tab.
    }
    this.rows.style.top = `${row * pitch - this.top + element.scrollTop}px`;
  }

  #key(event) {
    const by = (step) => () => this.focus(this.cursor + step);
    const [row, page] = [this.columns, this.columns * Math.max(Math.floor(this.height / this.pitch), 1)];
    const steps = { arrowright: 1, j: 1, arrowleft: -1, k: -1, arrowdown: row, arrowup: -row, pagedown: page, pageup: -page, end: Infinity, home: -Infinity };
    onKey(event, Object.fromEntries(Object.entries(steps).map(([key, step]) => [key, by(step)])));
  }
}
