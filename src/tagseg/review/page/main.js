// Puts the review together, and keeps it in step with the server.

async function openReview() {
  const watch = new Watch(await ask("state"));
  const { run } = watch.state;
  const [source, listing, choices] = await Promise.all([loadSource(run), ask(`${run}/decisions`), ask(`${run}/choices`)]);
  const decisions = new SavedDecisions(source, listing);
  const viewer = reviewViewer(source);
  byId("loading").remove();
  const { browser, fixList, classList } = mountViews(source, decisions, viewer);
  new MaskPanel(source, decisions, viewer, () => goTo("teach"));
  const parts = {
    teach: new Teaching(source, decisions, viewer),
    learn: new Learner(source, decisions, watch, viewer),
    verify: new Verifier(source, decisions),
    decisions: new DecisionList(source, decisions, viewer),
  };
  parts.teach.offer(choices);
  for (const [id, part] of Object.entries(parts)) byId(id).append(part.element);
  parts.overview = new Steps(source, decisions, parts.teach, parts.learn);
  showSummary(source, parts.overview);
  const showBar = mountBar(source, decisions, watch, parts, () => fixList.undo());

  // What is not in sight is drawn when it comes into sight.
  const draw = () => {
    showBar();
    if (!document.querySelector("dialog[open]")) parts[document.body.dataset.view]?.update();
  };
  let turn = 0;
  const catchUp = async () => {
    const own = ++turn;
    const [{ classes, stale }, open] = await Promise.all([source.ask("overview"), source.ask("choices")]);
    if (own !== turn) return;
    Object.assign(source, { classes, stale });
    parts.teach.offer(open);
    classList.update();
    draw();
  };
  addEventListener("view", draw);
  addEventListener("close", draw, true);
  decisions.addEventListener("listed", catchUp);
  watch.addEventListener("change", async () => {
    if (watch.state.run !== run) return reopen(source, decisions, viewer);
    showBar();
    if (["overview", "learn"].includes(document.body.dataset.view)) draw();
    if (!watch.lost) await decisions.sync(watch.state.revision);
  });
  const links = [...document.querySelectorAll("nav a")].map((link, k) => [k + 1, () => goTo(link.hash.slice(1), link)]);
  addEventListener("keydown", (event) => document.querySelector("dialog[open]") || onKey(event, Object.fromEntries(links)));
  draw();
  resumeAfterFit(source, viewer, browser);
  watch.start();
}

function showSummary(source, steps) {
  const [, note, warnings] = byId("summary").children;
  document.title = `tagseg review: ${source.folder}`;
  note.textContent = `${counted(source.names.length, "photo")} and ${counted(source.classes.length, "class", "classes")} in ${source.folder}`;
  warnings.append(...source.warnings.map((text) => make("li", {}, text)));
  note.after(steps.element);
}

// The bar below, and the numbers beside the sections. Gives the function that brings them up to date.
function mountBar(source, decisions, watch, { teach, learn }, undo) {
  const [tally, flagged] = [byId("tally"), source.fixes.filter((fix) => fix.score >= source.flagged)];
  const action = button("", () => (decisions.fresh && !learn.running ? learn.start() : goTo("learn")), { id: "again" });
  tally.before(undoButton(decisions, undo));
  tally.after(action);
  tally.parentNode.hidden = false;
  document.querySelector("nav").append(maskSwitch());
  let before = watch.state.learning.state;
  const show = () => {
    const [{ learning }, { fresh, lines, saving }] = [watch.state, decisions];
    const lost = lines.filter((line) => line.lost).length;
    const counts = [`${counted(lines.length, "decision")} saved`, fresh && `${count(fresh)} not learned yet`, lost && `${count(lost)} lost`];
    const saved = lines.length ? counts.filter(Boolean).join(", ") : "Decisions are saved as you make them";
    tally.textContent = watch.lost ? "Not connected" : saving ? "Saving…" : learn.running ? progressText(learning) : saved;
    Object.assign(action, { textContent: learn.running ? "Learning…" : "Learn again", className: fresh && !learn.running ? "primary" : "" });
    const numbers = { fixes: flagged.filter((fix) => decisions.about(fix) === "undecided").length, teach: teach.open.length, decisions: lines.length };
    for (const [id, n] of Object.entries(numbers)) document.querySelector(`nav [href="#${id}"] .number`).textContent = n ? count(n) : "";
    if (before === "running" && learning.state === "failed" && document.body.dataset.view !== "learn") alerts.dismissible("fault", "bad", `Learning failed. ${learning.error}`);
    before = learning.state;
  };
  decisions.addEventListener("saving", show);
  return show;
}

// A fit numbers all things anew, so the page starts afresh, at the photo that was open.
async function reopen(source, decisions, viewer) {
  await decisions.settled();
  remember("refitted", { path: viewer.element.open && source.root + source.names[viewer.photo] });
  location.reload();
}

function resumeAfterFit(source, viewer, browser) {
  const refitted = remembered("refitted");
  remember("refitted", null);
  if (!refitted || document.body.dataset.view === "learn") return;
  const place = browser.photos.findIndex((photo) => source.root + source.names[photo] === refitted.path);
  if (place >= 0) viewer.open(browser.photos, place);
  const see = () => {
    viewer.element.close();
    alerts.clear("refitted");
    goTo("learn");
  };
  alerts.dismissible("refitted", "", "The run has been fitted again, and these are its new masks. ", source.earlier ? button("See before and after", see, { className: "link" }) : "");
}

openReview().catch((fault) => {
  byId("loading")?.replaceChildren("The run could not be opened. ", button("Try again", () => location.reload()));
  throw fault;
});
