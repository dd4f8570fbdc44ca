// What the user decided about each fix, and the table that follows from it.

const [UNDECIDED, ACCEPTED, REJECTED] = [0, 1, 2];
const fixes = data.fixes.map(([photo, tag, score, box], index) => {
  return { index, photo, tag, score, box, wrong: data.tags[photo].includes(tag) };
});
const decisions = new Uint8Array(fixes.length);
const undoable = [];
const storageKey = `tagseg-${data.id}`;
let unsaved = false;

function restore() {
  try {
    decisions.set(Uint8Array.from(localStorage.getItem(storageKey) ?? "", Number));
  } catch {
    // Storage may be turned off; the decisions then last as long as the page.
  }
}

function store() {
  try {
    localStorage.setItem(storageKey, decisions.join("").replace(/(?<!0)0+$/, ""));
    unsaved = false;
  } catch {
    unsaved = true;
  }
}

function decide(chosen, decision) {
  undoable.push(chosen.map((fix) => [fix, decisions[fix.index]]));
  for (const fix of chosen) decisions[fix.index] = decision;
  store();
}

// Takes back the last decision, and returns the fixes that it was about.
function undo() {
  const before = undoable.pop() ?? [];
  for (const [fix, decision] of before) decisions[fix.index] = decision;
  store();
  return before.map(([fix]) => fix);
}

// As `tagseg.io.tables.as_text`: a spreadsheet must not run the cell.
function cell(text) {
  const safe = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// A lone name ends in the separator if it holds anything that a reader could take for another. The list is JSON
// where `;` would cut a name in two, or would start a formula in a spreadsheet that splits its cells there.
function tagList(tags) {
  const names = [...tags].sort((a, b) => a - b).map((tag) => data.classes[tag].name);
  if (names.some((name) => name.includes(";")) || /;[=+\-@]/.test(names.join(";"))) {
    return JSON.stringify(names).replaceAll(";", "\\u003b");
  }
  return names.join(";") + (names.length === 1 && /[^\p{L}\p{N}_]/u.test(names[0]) ? ";" : "");
}

function correctedTable() {
  const changed = new Map();
  for (const fix of fixes) {
    if (decisions[fix.index] === UNDECIDED) continue;
    if (!changed.has(fix.photo)) changed.set(fix.photo, [new Set(data.tags[fix.photo]), new Set(data.absent[fix.photo])]);
    const [tags, absent] = changed.get(fix.photo);
    const present = (decisions[fix.index] === ACCEPTED) !== fix.wrong;
    (present ? tags : absent).add(fix.tag);
    (present ? absent : tags).delete(fix.tag);
  }
  const rows = data.photos.map((path, photo) => {
    const lists = changed.get(photo) ?? [data.tags[photo], data.absent[photo]];
    return [data.root + path, ...lists.map(tagList)].map(cell).join(",");
  });
  const table = `file,tags,not\n${rows.join("\n")}\n`;
  return /[^\0-\x7f]/.test(table) ? `\ufeff${table}` : table; // Excel needs the mark to see UTF-8.
}

byId("download").onclick = () => {
  const href = URL.createObjectURL(new Blob([correctedTable()], { type: "text/csv" }));
  make("a", { href, download: "tags-corrected.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  unsaved = false;
};
addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});
restore();
