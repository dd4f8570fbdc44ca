// What every component builds with. Users' text enters a page only as text nodes and properties, never as markup.

const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");
const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const somePercent = (share) => (share < 0.01 ? "<1%" : percent(share));
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const folded = (text) => text.toLowerCase().normalize();

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const button = (text, onclick, properties) => make("button", { type: "button", onclick, ...properties }, text);
const searchField = (label) => make("input", { type: "search", name: "text", placeholder: label, ariaLabel: label });

// Each option is [value, text].
function menu(name, label, options) {
  return make("select", { name, ariaLabel: label }, ...options.map(([value, text]) => new Option(text, value)));
}

// After Back, a browser would refill the fields and fire no event, so they would not match what is listed.
function filterForm(oninput, ...fields) {
  return make("form", { className: "tools", autocomplete: "off", oninput, onsubmit: (event) => event.preventDefault() }, ...fields);
}

// Gives the named fields these values, and resets the others.
function fillForm(form, values) {
  form.reset();
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
}

// Runs the action that `actions` has under the key's name in lower case, unless the key is for the browser or a field.
function onKey(event, actions) {
  const typed = event.target.matches("select, textarea, input:not([type=checkbox])");
  if (typed || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const action = actions[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action(event);
}

// A switch that hides every mask and box of the page. All switches, and the key M, act as one.
function maskSwitch() {
  const box = make("input", { type: "checkbox", checked: true, autocomplete: "off", onchange: toggleMasks });
  return make("label", { className: "mask-switch" }, box, " Masks ", make("kbd", {}, "M"));
}

function toggleMasks() {
  const bare = document.body.classList.toggle("bare");
  for (const box of document.querySelectorAll(".mask-switch input")) box.checked = !bare;
}

addEventListener("keydown", (event) => onKey(event, { m: toggleMasks }));

// Shows a long list a page at a time, so that the document stays small. `draw(item, place)` makes an item's element.
class Pages {
  constructor(className, size, draw) {
    Object.assign(this, { size, draw, items: [], page: 0, list: make("div", { className }), total: make("span", {}) });
    const go = (page) => {
      this.turn(page);
      this.list.scrollIntoView();
    };
    this.previous = button("Previous", () => go(this.page - 1));
    this.next = button("Next", () => go(this.page + 1));
    this.number = make("input", { type: "number", min: 1, autocomplete: "off", onchange: () => go(Math.round(this.number.value) - 1) });
    this.controls = make("div", { className: "pager" }, this.previous, make("label", {}, "Page ", this.number, this.total), this.next);
    this.element = make("div", {}, this.list, this.controls);
  }

  show(items, otherwise) {
    this.items = items;
    this.turn(0);
    if (!items.length) this.list.append(make("p", { className: "empty" }, otherwise));
  }

  turn(page) {
    const pages = Math.max(Math.ceil(this.items.length / this.size), 1);
    this.page = clamp(page, 0, pages - 1);
    const first = this.page * this.size;
    this.list.replaceChildren(...this.items.slice(first, first + this.size).map((item, k) => this.draw(item, first + k)));
    this.controls.hidden = pages === 1;
    this.total.textContent = ` of ${count(pages)}`;
    Object.assign(this.number, { max: pages, value: this.page + 1 });
    this.previous.disabled = this.page === 0;
    this.next.disabled = this.page === pages - 1;
  }

  // The element of the item at this place, after turning to its page.
  reach(place) {
    const page = Math.floor(place / this.size);
    if (page !== this.page) this.turn(page);
    return this.list.children[place % this.size];
  }
}
