// A page's sections, and the three that the report and the review both have: classes, photos and tags to fix.

// One view is shown at a time: that which holds the address's target. The window gets a "view" event.
function showView() {
  const target = byId(location.hash.slice(1));
  const shown = target?.closest(".view") ?? byId("overview");
  if (!shown.hidden && document.body.dataset.view) return;
  document.body.dataset.view = shown.id;
  for (const view of document.querySelectorAll(".view")) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown.id}` ? "page" : null;
  target?.scrollIntoView();
  dispatchEvent(new Event("view"));
}

// Setting the address's hash would take the focus away. It goes to `focus`, if that is given.
function goTo(id, focus) {
  if (location.hash !== `#${id}`) history.pushState(null, "", `#${id}`);
  showView();
  focus?.focus({ preventScroll: true });
}

// Fills the elements #classes, #photos and #fix-place.
function mountViews(source, decisions, viewer) {
  const browser = new PhotoBrowser(source, decisions, viewer);
  const fixList = new FixList(source, decisions, viewer);
  new TagPanel(source, decisions, viewer);
  const leadTo = (id, part) => (values) => {
    goTo(id, part.form.elements.tag);
    part.filter(values);
  };
  const classList = new ClassList(source, viewer, { onbrowse: leadTo("photos", browser), onfixes: leadTo("fixes", fixList) });
  byId("classes").append(classList.element);
  byId("photos").append(browser.element);
  byId("fix-place").replaceWith(fixList.element);
  addEventListener("hashchange", showView);
  showView();

  const resume = () => {
    if (document.body.dataset.view === "photos") return browser.grid.focus(browser.grid.cursor);
    goTo("fixes");
    fixList.focus();
  };
  addEventListener("keydown", (event) => document.querySelector("dialog[open]") || onKey(event, { j: resume, k: resume, u: () => fixList.undo() }));
  return { browser, fixList, classList };
}
