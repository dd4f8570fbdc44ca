// Puts `report.html` together.

const decisions = new StoredDecisions(source, `tagseg-decisions-${data.id}`);
const viewer = new Viewer(source);
const browser = new PhotoBrowser(source, decisions, viewer);
const fixList = new FixList(source, decisions, viewer);
new TagPanel(source, decisions, viewer);

// One view is shown at a time: that which holds the address's target.
function showView() {
  const target = byId(location.hash.slice(1));
  const shown = target?.closest(".view") ?? byId("overview");
  if (!shown.hidden && document.body.dataset.view) return;
  document.body.dataset.view = shown.id;
  for (const view of document.querySelectorAll(".view")) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown.id}` ? "page" : null;
  target?.scrollIntoView();
}

// Setting the address's hash would take the focus away.
function goTo(id) {
  if (location.hash !== `#${id}`) history.pushState(null, "", `#${id}`);
  showView();
}

const leadTo = (id, part) => (values) => {
  goTo(id);
  part.filter(values);
  part.form.elements.tag.focus({ preventScroll: true });
};
byId("classes").append(new ClassList(source, viewer, { onbrowse: leadTo("photos", browser), onfixes: leadTo("fixes", fixList) }).element);
byId("photos").append(browser.element);
byId("fix-place").replaceWith(fixList.element);
addEventListener("hashchange", showView);
showView();

function resume() {
  if (document.body.dataset.view === "photos") return browser.grid.focus(browser.grid.cursor);
  goTo("fixes");
  fixList.focus();
}

addEventListener("keydown", (event) => viewer.element.open || onKey(event, { j: resume, k: resume, u: () => fixList.undo() }));

function showTally() {
  const all = decisions.all();
  const changed = all.filter(({ photo, tag, present }) => present !== source.tags[photo].includes(tag)).length;
  byId("tally").textContent = all.length ? `${count(changed)}\u00a0changed, ${count(all.length - changed)}\u00a0kept` : "";
  byId("clear").disabled = !all.length;
}

byId("clear").before(Object.assign(undoButton(decisions, () => fixList.undo()), { id: "undo" }));
byId("clear").onclick = () => decisions.decide(decisions.all().map((change) => ({ ...change, present: null })));
decisions.addEventListener("change", showTally);
showTally();

byId("download").onclick = async (event) => {
  if (event.detail > 1) return;
  decisions.restore();
  decisions.unsaved = false;
  const href = URL.createObjectURL(await correctedTable(data.table, decisions));
  make("a", { href, download: data.table.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  byId("next").showPopover();
};

// Says which pictures the page lacks, and holds back their fixes unless the photos are at hand. A few are tried.
async function checkPictures() {
  const held = (photo) => data.pictures[photo]?.photo;
  const lacking = [...source.names.keys()].filter((photo) => !held(photo));
  if (!lacking.length) return;
  const pictured = source.fixes.filter((fix) => held(fix.photo));
  if (pictured.length < source.fixes.length) fixList.offer(pictured);
  const tried = await Promise.all([0, lacking.length >> 1, lacking.length - 1].map((k) => loadImage(diskUrl(lacking[k]))));
  const [atHand, withheld] = [tried.some(Boolean), source.fixes.length - pictured.length];
  const bare = lacking.filter((photo) => !source.mask(photo)).length;
  const rest = !atHand ? "cannot be shown here" : bare ? `come from your disk, ${count(bare)} of them without a mask` : "come from your disk";
  byId("left-out").textContent = `This file holds pictures of ${count(source.names.length - lacking.length)} of the ${counted(source.names.length, "photo")}. The others ${rest}.`;
  if (withheld && atHand) fixList.offer(source.fixes);
  else if (withheld) {
    byId("withheld").textContent = `Not offered, since the photo is neither in this file nor at hand: ${counted(withheld, "fix", "fixes")}. Open the report where the photos are.`;
  }
}

checkPictures();
