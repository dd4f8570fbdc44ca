// The enlarged view: a photo of a list at a time, with a legend and room for panels.
//
//   open(items, place)   Items are photos, or objects with a `photo`. Resolves, on closing, to the place reached.
//   go(place)            `item`, `photo` and `place` say what is shown, and `missing` that no picture of it loads.
//   panels, toolbar      The elements to append panels and buttons to
//   keys                 Actions by a key's name in lower case, to add to
//   tool                 null, or {click({x, y}, event), box([left, top, right, bottom], event)}, each optional. With
//                        `box`, dragging draws one; the middle button, Space or two fingers pan.
//   mark(name, markers)  Replaces the markers of that name; `marker` describes one. They go with the photo.
//   showMasks(masks)     A pane for each {title, mask}, with `mask` as a source gives it, until the photo changes.
//                        Without an argument it loads `masksOf(photo)` anew: by default, the source's mask.
//
// Events: "photo" when another photo is shown, "missing" when its picture fails, and "close".

class Viewer extends EventTarget {
  constructor(source, { masksOf = (photo) => [{ mask: source.mask(photo, false) }] } = {}) {
    super();
    Object.assign(this, { source, masksOf, items: [], place: 0, marks: new Map(), hidden: new Set(), turn: 0, maskTurn: 0 });
    const stage = (this.stage = new Stage(() => (this.zoom.textContent = percent(stage.scale))));
    const zoomBy = (factor) => () => stage.zoomTo(stage.scale * factor);
    const step = (by) => () => this.go(this.place + by);
    const arrow = (x, y) => (event) => (x && !event.shiftKey ? this.go(this.place + x) : stage.pan(-80 * x, -80 * y));
    this.keys = { j: step(1), k: step(-1), arrowright: arrow(1, 0), arrowleft: arrow(-1, 0), arrowdown: arrow(0, 1), arrowup: arrow(0, -1) };
    Object.assign(this.keys, { "+": zoomBy(1.5), "=": zoomBy(1.5), "-": zoomBy(1 / 1.5), 0: () => stage.zoomTo(0), 1: () => stage.zoomTo(1) });
    const named = (text, label, key) => button(text, this.keys[key], { ariaLabel: label, title: `${label} (${key.toUpperCase()})` });
    [this.previous, this.next] = [named("‹", "Previous", "k"), named("›", "Next", "j")];
    [this.name, this.position, this.zoom] = [make("h2", {}), make("output", {}), make("span", { className: "zoom" })];
    [this.notice, this.legend, this.panels] = [make("p", { className: "notice" }), make("section", { className: "legend" }), make("div", {})];
    const close = button("Close", () => this.element.close(), { title: "Close (Esc)" });
    const zooms = [named("−", "Zoom out", "-"), this.zoom, named("+", "Zoom in", "+"), named("Fit", "Fit", "0"), named("1:1", "The photo's own pixels", "1")];
    this.toolbar = make("footer", {}, ...zooms, maskSwitch());
    this.element = make(
      "dialog",
      { className: "viewer", ariaLabel: "Enlarged photo" },
      make("header", {}, this.name, this.previous, this.position, this.next, close),
      stage.element,
      this.toolbar,
      make("aside", {}, this.notice, this.panels, this.legend),
    );
    stage.setMasks([{}]);
    this.#listen();
    document.body.append(this.element);
  }

  get item() {
    return this.items[this.place];
  }

  get photo() {
    return this.item?.photo ?? this.item;
  }

  get tool() {
    return this.stage.tool;
  }

  set tool(tool) {
    this.stage.tool = tool;
    this.stage.element.classList.toggle("aiming", Boolean(tool));
  }

  open(items, place = 0) {
    Object.assign(this, { items, place: -1, pressed: false });
    if (!this.element.open) this.element.showModal();
    this.go(place);
    return new Promise((done) => this.addEventListener("close", () => done(this.place), { once: true }));
  }

  async go(place) {
    if (place === this.place || place < 0 || place >= this.items.length) return;
    Object.assign(this, { place, missing: false });
    const [{ source, stage, photo }, turn] = [this, ++this.turn];
    this.name.replaceChildren(pathLine(source.names[photo], "span"));
    this.position.textContent = `${count(place + 1)} of ${count(this.items.length)}`;
    this.previous.ariaDisabled = !place;
    this.next.ariaDisabled = place === this.items.length - 1;
    this.notice.textContent = "";
    this.marks.clear();
    Object.assign(stage, { zoom: 1, centre: [0.5, 0.5], markers: [] });
    stage.element.ariaLabel = source.names[photo];
    stage.setMasks(stage.panes.map(() => ({})));
    stage.setPicture(null, stage.size);
    const [masks, large] = [this.showMasks(), loadImage(source.picture(photo))];
    this.dispatchEvent(new Event("photo"));

    const [small, size] = await Promise.all([loadImage(source.thumbnail(photo)), source.size(photo)]);
    if (turn !== this.turn) return;
    if (size) stage.setPicture(small, size);
    const [image, [mask]] = [(await large) ?? small, await masks];
    if (turn !== this.turn) return;
    stage.setPicture(image, size ?? naturalSize(image) ?? (mask ? [mask.width, mask.height] : stage.size));
    if (image?.naturalWidth < stage.size[0]) this.notice.textContent = `Only a smaller copy of this photo of ${stage.size.join(" × ")} pixels can be shown here.`;
    this.missing = !image;
    if (image) return;
    this.dispatchEvent(new Event("missing"));
    const why = source.absence ? await source.absence(photo) : "The picture is not in this page, and the browser cannot open the photo from here.";
    if (turn === this.turn) this.notice.textContent = why;
  }

  mark(name, markers) {
    this.stage.setMarkers([...this.marks.set(name, markers).values()].flat());
  }

  async showMasks(wanted = this.masksOf(this.photo)) {
    const turn = ++this.maskTurn;
    const masks = await Promise.all(wanted.map(({ mask }) => loadMask(mask)));
    if (turn !== this.maskTurn) return masks;
    this.#paint();
    this.stage.setMasks(wanted.map(({ title }, k) => ({ title, mask: masks[k] })));
    this.legend.replaceChildren(...wanted.flatMap(({ title }, k) => [make("h3", {}, title ?? "Mask"), ...this.#legend(masks[k])]));
    return masks;
  }

  #paint() {
    this.stage.paints = maskPaints(this.source, (tag) => !this.hidden.has(tag));
    this.stage.draw();
    for (const box of this.legend.querySelectorAll("input")) box.checked = !this.hidden.has(Number(box.value));
  }

  #legend(mask) {
    const { source, photo, hidden } = this;
    const shares = mask ? classShares(source, mask) : [];
    if (!shares.length) return [make("p", { className: "note" }, mask ? "It shows no class." : source.absence ? "It could not be loaded." : "It is not in this page.")];
    return shares.map(([tag, share]) => {
      const onchange = () => {
        if (!hidden.delete(tag)) hidden.add(tag);
        this.#paint();
      };
      const quality = this.stage.panes.length === 1 ? source.qualities?.[photo][source.masked[photo].indexOf(tag)] : undefined;
      const figures = `${somePercent(share)} of the area${quality === undefined ? "" : `, quality ${percent(quality)}`}`;
      const box = make("input", { type: "checkbox", value: tag, checked: !hidden.has(tag), onchange });
      return make("label", {}, box, make("span", {}, swatch(source, tag), source.classes[tag].name, make("small", {}, figures)));
    });
  }

  #listen() {
    const { element, stage } = this;
    element.onclose = () => {
      if (element.open) return;
      this.hidden.clear();
      this.dispatchEvent(new Event("close"));
    };
    // On the window, since the focus leaves the dialog when a panel replaces its buttons.
    const onkey = (event) => {
      if (!element.open) return;
      if (event.key === " " && event.target === stage.element) stage.panning = event.type === "keydown";
      if (event.type === "keydown") onKey(event, this.keys);
    };
    for (const type of ["keydown", "keyup"]) addEventListener(type, onkey, true);
    stage.element.onblur = () => (stage.panning = false);
    // The second half of a double click on a thumbnail lands on the viewer, and must do nothing there.
    const onmouse = (event) => {
      this.pressed ||= event.detail < 2;
      if (this.pressed) return;
      stage.pointers.clear();
      event.preventDefault();
      event.stopPropagation();
    };
    for (const type of ["mousedown", "click", "dblclick"]) element.addEventListener(type, onmouse, true);
  }
}
