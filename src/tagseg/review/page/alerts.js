// Messages that stay in sight, also over an enlarged photo, and what a tab remembers across a reload.

const remembered = (key) => JSON.parse(sessionStorage.getItem(location.pathname + key));
const remember = (key, value) => sessionStorage.setItem(location.pathname + key, JSON.stringify(value));

class Alerts {
  #shown = new Map();
  #timer;
  element = make("div", { className: "alerts", role: "alert" });

  constructor() {
    this.unsaved(...(remembered("unsaved") ?? []));
    this.place();
  }

  // Outside an open dialog nothing can be read or pressed.
  place() {
    const host = document.querySelector("dialog[open]") ?? document.body;
    if (this.element.parentNode !== host) host.append(this.element);
  }

  // One message for each key. It stays until `clear`.
  show(key, className, ...parts) {
    const element = make("div", { className }, ...parts);
    if (this.#shown.get(key)?.isEqualNode(element)) return;
    this.clear(key);
    this.#shown.set(key, this.element.appendChild(element));
  }

  clear(key) {
    this.#shown.get(key)?.remove();
    this.#shown.delete(key);
  }

  dismissible(key, className, ...parts) {
    this.show(key, className, make("div", {}, ...parts), button("Dismiss", () => this.clear(key)));
  }

  passing(text) {
    this.show("passing", "", text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.clear("passing"), 4000);
  }

  // Adds to the list of what was not saved, which outlives a reload until the user dismisses it.
  unsaved(...texts) {
    if (!texts.length) return;
    const all = [...new Set([...(remembered("unsaved") ?? []), ...texts])];
    const dismiss = () => {
      remember("unsaved", null);
      this.clear("unsaved");
    };
    remember("unsaved", all);
    const list = make("ul", {}, ...all.map((text) => make("li", {}, text)));
    this.show("unsaved", "bad unsaved", make("div", {}, make("b", {}, "Not saved"), list), button("Dismiss", dismiss));
  }
}

const alerts = new Alerts();
