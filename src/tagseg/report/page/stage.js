// A photo to zoom and pan, in one pane or in several that move together, each with its own mask.

const [CLOSEST, CLICK_SLACK] = [32, 5];
const STACKING_GAIN = 1.2; // Panes stay side by side unless more rows make the photo so much larger.

// The [left, top, right, bottom] that holds these two pixels.
const boxBetween = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]) + 1, Math.max(a[1], b[1]) + 1];

class Stage {
  // `onview()` is called when the zoom has changed.
  constructor(onview) {
    Object.assign(this, { onview, panes: [], size: [4, 3], zoom: 1, centre: [0.5, 0.5], markers: [], pointers: new Map(), tool: null });
    this.element = make("div", { className: "stage", tabIndex: 0, autofocus: true, role: "img" });
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.element.onpointerdown = (event) => this.#press(event);
    this.element.onpointermove = (event) => this.#move(event);
    this.element.onpointerup = this.element.onpointercancel = (event) => this.#release(event);
    this.element.oncontextmenu = (event) => this.tool && event.preventDefault();
    this.element.ondblclick = (event) => this.tool || this.zoomTo(this.zoom > 1 ? 0 : Math.max(1, 3 * this.fit), event);
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  // Screen pixels to one of the photo: when it just fits, and now.
  get fit() {
    const { clientWidth, clientHeight } = this.panes[0].element;
    return Math.min(clientWidth / this.size[0], clientHeight / this.size[1]) || 1;
  }

  get scale() {
    return this.fit * this.zoom;
  }

  // A pane for each {title, mask}, where `mask` is loaded or missing.
  setMasks(masks) {
    this.panes = masks.map(({ title, mask }, k) => {
      const pane = this.panes[k] ?? { canvas: make("canvas", { className: "layer" }), marks: make("div", { className: "marks" }), photo: make("div", { className: "photo" }), label: make("span", { className: "label" }) };
      pane.element ??= make("div", { className: "pane" }, pane.photo, pane.canvas, pane.marks, pane.label);
      pane.label.textContent = title ?? "";
      return Object.assign(pane, { mask });
    });
    if (this.element.children.length !== masks.length) {
      this.element.replaceChildren(...this.panes.map((pane) => pane.element));
      this.setPicture(this.image, this.size);
    }
    this.draw();
  }

  setPicture(image, size) {
    Object.assign(this, { image, size });
    this.panes.forEach((pane, k) => pane.photo.replaceChildren(...(image ? [k ? image.cloneNode() : image] : [])));
    this.setMarkers(this.markers);
    this.draw();
  }

  setMarkers(markers) {
    this.markers = markers;
    for (const pane of this.panes) pane.marks.replaceChildren(...markers.map((one) => marker(one, this.size)));
  }

  // Zooms to this scale, or for 0 to fit. What is under the pointer `at` stays there.
  zoomTo(scale, at) {
    const before = at && this.#share(at);
    this.zoom = scale ? clamp(scale, Math.min(this.fit, 1), Math.max(this.fit, CLOSEST)) / this.fit : 1;
    if (at) this.centre = this.#share(at).map((share, axis) => this.centre[axis] + before[axis] - share);
    this.pan(0, 0);
  }

  // Moves the photo by these screen pixels, as far as its edges allow.
  pan(...by) {
    const { clientWidth, clientHeight } = this.panes[0].element;
    this.centre = [clientWidth, clientHeight].map((room, axis) => {
      const length = this.size[axis] * this.scale;
      const half = Math.min(room / length / 2, 0.5);
      return clamp(this.centre[axis] - by[axis] / length, half, 1 - half);
    });
    this.draw();
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (!this.panes[0]?.element.clientWidth) return;
      this.#arrange();
      const [place, density] = [this.#place(), Math.min(devicePixelRatio, 2)];
      const [left, top, width, height] = place.map((length) => `${length}px`);
      for (const { element, photo, canvas, marks, mask } of this.panes) {
        for (const layer of [photo, marks]) Object.assign(layer.style, { left, top, width, height });
        photo.classList.toggle("pixels", this.scale >= 4 && this.image?.naturalWidth === this.size[0]);
        Object.assign(canvas, { width: element.clientWidth * density, height: element.clientHeight * density });
        if (mask) paintMask(canvas, mask, this.paints, place.map((length) => length * density), Math.round(2 * density));
      }
      this.onview();
    });
  }

  #arrange() {
    const { element, panes, size } = this;
    const scale = (columns) => Math.min(element.clientWidth / columns / size[0], element.clientHeight / Math.ceil(panes.length / columns) / size[1]);
    let best = panes.length;
    for (let columns = best - 1; columns > 0; columns--) if (scale(columns) > STACKING_GAIN * scale(best)) best = columns;
    element.style.gridTemplateColumns = `repeat(${best}, 1fr)`;
  }

  // The photo's [left, top, width, height] in a pane.
  #place() {
    const { clientWidth, clientHeight } = this.panes[0].element;
    const [width, height] = this.size.map((length) => length * this.scale);
    return [Math.round(clientWidth / 2 - this.centre[0] * width), Math.round(clientHeight / 2 - this.centre[1] * height), width, height];
  }

  // Where a pointer is, in shares of the photo's width and height.
  #share({ clientX, clientY, target }) {
    const pane = (target.closest(".pane") ?? this.panes[0].element).getBoundingClientRect();
    const [left, top, width, height] = this.#place();
    return [(clientX - pane.left - left) / width, (clientY - pane.top - top) / height];
  }

  #pixel(at) {
    return this.#share(at).map((share, axis) => Math.floor(share * this.size[axis]));
  }

  #box(from, to) {
    return boxBetween(...[from, to].map((at) => this.#pixel(at).map((value, axis) => clamp(value, 0, this.size[axis] - 1))));
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoomTo(this.scale * Math.exp(-clamp(pixels * (event.ctrlKey ? 5 : 1), -150, 150) / 400), event); // A touchpad's pinch sets ctrlKey.
  }

  #press(event) {
    const pane = event.target.closest(".pane");
    if (!pane) return;
    pane.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    const alone = this.pointers.size === 1;
    this.gesture = { start: event, moved: !alone, boxing: alone && this.tool?.box && event.button !== 1 && !this.panning };
  }

  #move(event) {
    const [last, { gesture }] = [this.pointers.get(event.pointerId), this];
    if (!last) return;
    gesture.moved ||= Math.hypot(event.clientX - gesture.start.clientX, event.clientY - gesture.start.clientY) > CLICK_SLACK;
    if (!gesture.moved) return;
    this.pointers.set(event.pointerId, event);
    this.setMarkers(this.markers);
    if (gesture.boxing) return event.target.querySelector(".marks").append(marker({ box: this.#box(gesture.start, event) }, this.size));
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (!other) return this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
    const apart = (one) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
    const middle = { clientX: (event.clientX + other.clientX) / 2, clientY: (event.clientY + other.clientY) / 2, target: event.target };
    this.pan((event.clientX - last.clientX) / 2, (event.clientY - last.clientY) / 2);
    this.zoomTo((this.scale * apart(event)) / apart(last), middle);
  }

  #release(event) {
    if (!this.pointers.delete(event.pointerId)) return;
    const { start, moved, boxing } = this.gesture;
    this.setMarkers(this.markers);
    if (event.type === "pointercancel" || start.button === 1 || !this.image) return;
    const [x, y] = this.#pixel(event);
    if (moved && boxing) this.tool?.box(this.#box(start, event), event);
    else if (!moved && x >= 0 && y >= 0 && x < this.size[0] && y < this.size[1]) this.tool?.click?.({ x, y }, event);
  }
}
