// Puts `report.html` together.

const decisions = new StoredDecisions(source, `tagseg-decisions-${data.id}`);
const viewer = new Viewer(source);
const { browser, fixList } = mountViews(source, decisions, viewer);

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
