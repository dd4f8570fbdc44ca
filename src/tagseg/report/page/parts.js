// What the sections share. Users' text enters the page only as text nodes and properties, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = (n) => n.toLocaleString("en");
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const listed = (tags) => tags.map((tag) => data.classes[tag].name).join(", ") || "nothing";

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function swatch(tag) {
  return make("i", { className: "swatch", style: `background: ${data.classes[tag].colour}` });
}

function photoUrl(photo) {
  const path = data.root + data.photos[photo];
  const [folder, url] = data.folders.find(([folder]) => path.startsWith(folder));
  const parts = path.slice(folder.length).replace(/\p{Surrogate}/gu, "\ufffd").split(data.separator);
  return url + parts.map(encodeURIComponent).join("/");
}

// A photo under one of its layers, such as a class's mask, and a box. Without a thumbnail in the page, it comes from the user's disk.
function picture(photo, tag, box, large) {
  const held = data.pictures[photo];
  const frame = make("span", { className: "frame" });
  const image = make("img", { alt: data.photos[photo] });
  const outline = make("span", { className: "box", hidden: true });
  const fit = (width, height) => {
    frame.style.setProperty("--shape", width / height);
    if (!box.length) return;
    const [left, top, right, bottom] = box;
    const margins = [top / height, 1 - right / width, 1 - bottom / height, left / width];
    outline.style.inset = margins.map((share) => `${100 * share}%`).join(" ");
    outline.hidden = false;
  };
  if (held) fit(...held.size);
  else image.onload = () => fit(image.naturalWidth, image.naturalHeight);
  image.onerror = () => {
    image.onerror = null;
    if (held) image.src = held.photo;
    else frame.replaceChildren(make("span", { className: "note" }, "The browser cannot open this photo from here."));
  };
  if (!held) image.loading = "lazy";
  if (held && (held.blank || !large)) image.src = held.photo;
  else if (location.protocol === "file:") image.src = photoUrl(photo);
  else image.onerror();
  if (frame.firstChild) return frame;
  frame.append(image, outline);
  if (held?.layers[tag]) image.after(make("img", { className: "layer", alt: "", src: held.layers[tag] }));
  return frame;
}

function thumbnail(photo, tag, box = []) {
  const onclick = () => {
    const viewer = byId("viewer");
    viewer.querySelector("div").replaceChildren(picture(photo, tag, box, true));
    viewer.querySelector("form span").textContent = `${data.photos[photo]}, tagged ${listed(data.tags[photo])}`;
    viewer.showModal();
  };
  const properties = { type: "button", className: "thumbnail", title: data.photos[photo], onclick };
  return make("button", properties, picture(photo, tag, box, false));
}

// Shows a long list a page at a time, so that the document stays small.
class Pages {
  constructor(list, controls, size, draw) {
    Object.assign(this, { list, controls, size, draw, items: [], page: 0 });
    [this.previous, this.next] = controls.querySelectorAll("button");
    this.number = controls.querySelector("input");
    const go = (page) => {
      this.turn(page);
      list.scrollIntoView();
    };
    this.previous.onclick = () => go(this.page - 1);
    this.next.onclick = () => go(this.page + 1);
    this.number.onchange = () => go(Math.round(this.number.value) - 1);
  }

  show(items, otherwise) {
    this.items = items;
    this.turn(0);
    if (!items.length) this.list.append(make("p", { className: "empty" }, otherwise));
  }

  turn(page) {
    const pages = Math.max(Math.ceil(this.items.length / this.size), 1);
    this.page = Math.min(Math.max(page, 0), pages - 1);
    const first = this.page * this.size;
    const shown = this.items.slice(first, first + this.size);
    this.list.replaceChildren(...shown.map((item, k) => this.draw(item, first + k)));
    this.controls.hidden = pages === 1;
    this.controls.querySelector("span").textContent = `of ${count(pages)}`;
    Object.assign(this.number, { max: pages, value: this.page + 1 });
    this.previous.disabled = this.page === 0;
    this.next.disabled = this.page === pages - 1;
  }
}

// Whether a key is meant for the browser or for a field, and not for the page.
const isTyped = (event) => event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input:not([type=checkbox])");

addEventListener("keydown", (event) => {
  if (isTyped(event) || event.key.toLowerCase() !== "m") return;
  event.preventDefault();
  byId("show-masks").click();
});
byId("show-masks").onchange = (event) => document.body.classList.toggle("bare", !event.target.checked);
// The second half of a double click on a thumbnail lands on the viewer.
byId("viewer").onclick = (event) => event.detail < 2 && event.currentTarget.close();
