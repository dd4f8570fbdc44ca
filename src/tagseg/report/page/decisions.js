// What the user decided about each fix. The browser's storage holds it, so that tabs and visits share one record.

const [UNDECIDED, ACCEPTED, REJECTED] = [0, 1, 2];
const fixes = data.fixes.map(([photo, tag, score, box], index) => {
  return { index, photo, tag, score, box, wrong: data.tags[photo].includes(tag) };
});
const decisions = new Uint8Array(fixes.length);
const storageKey = `tagseg-${data.id}`;
const [KEPT_STEPS, KEPT_FIXES] = [200, 300_000]; // What can be undone, if the last step is not larger.
let undoable = []; // Each step lists its fixes as 3 * index + the decision before.
let storing = true; // If storage is off or full, the decisions last as long as the page.
let unsaved = false;

function restore() {
  if (!storing) return;
  try {
    const stored = localStorage.getItem(storageKey) ?? "";
    undoable = JSON.parse(localStorage.getItem(`${storageKey}-undo`) ?? "[]");
    for (let index = 0; index < decisions.length; index++) decisions[index] = stored[index] ?? UNDECIDED;
  } catch {
    storing = false;
  }
}

function store() {
  let size = 0;
  const oldest = undoable.findLastIndex((step) => (size += step.length) > KEPT_FIXES);
  undoable = undoable.slice(Math.min(oldest + 1, undoable.length - 1)).slice(-KEPT_STEPS);
  try {
    // The way back is written first, so that nothing is cleared for good when storage is full.
    localStorage.setItem(`${storageKey}-undo`, JSON.stringify(undoable));
    localStorage.setItem(storageKey, decisions.join("").replace(/(?<!0)0+$/, ""));
    storing = true;
  } catch {
    storing = false;
  }
  unsaved = !storing;
}

// With `from`, only the fixes that are in that state change.
function decide(chosen, decision, from) {
  restore(); // Another tab may have decided since.
  const changed = chosen.filter(({ index }) => decisions[index] !== decision && decisions[index] === (from ?? decisions[index]));
  if (!changed.length) return;
  undoable.push(changed.map(({ index }) => 3 * index + decisions[index]));
  for (const { index } of changed) decisions[index] = decision;
  store();
}

// Takes back the last decision, and returns the fixes that it was about.
function undo() {
  restore();
  const step = undoable.pop() ?? [];
  const undone = step.map((code) => fixes[Math.floor(code / 3)]);
  undone.forEach((fix, k) => (decisions[fix.index] = step[k] % 3));
  store();
  return undone;
}

addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});
restore();
