// What several of the review's sections build with.

const classHeading = (source, tag) => make("h3", {}, swatch(source, tag), source.classes[tag].name);

// A button that shows its key.
function keyed(text, key, onclick, properties) {
  const element = button(text, onclick, { ariaKeyShortcuts: key, ...properties });
  element.append(" ", make("kbd", { ariaHidden: true }, key));
  return element;
}

// Runs `draw`, which replaces what is in `element`, and gives the focus to the button that took the focused one's place.
function keepingFocus(element, draw, otherwise) {
  const buttons = () => [...element.querySelectorAll("button:not([tabindex='-1'])")];
  const place = buttons().indexOf(document.activeElement);
  draw();
  if (place >= 0) (buttons()[place] ?? buttons().at(-1) ?? otherwise)?.focus({ preventScroll: true });
}

// A viewer over which the alerts can be seen.
function reviewViewer(source, options) {
  const viewer = new Viewer(source, options);
  for (const type of ["photo", "close"]) viewer.addEventListener(type, () => alerts.place());
  return viewer;
}
