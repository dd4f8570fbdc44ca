// The tags to fix: cards, filters and keys.

const filter = byId("fix-filter").elements;
const bulk = byId("bulk").elements;
const fixPages = new Pages(byId("fix-list"), byId("fix-pager"), 24, fixCard);
let cursor = 0; // The place in the filtered list where the keys go on.
let offered = []; // The fixes that the button to accept in bulk has counted.

function fixCard(fix, place) {
  const name = data.classes[fix.tag].name;
  const button = (label, decision) => {
    const onclick = () => {
      decide([fix], decision);
      cursor = place;
      showDecisions();
    };
    return make("button", { type: "button", value: decision, onclick }, label);
  };
  const verb = fix.wrong ? "Remove" : "Add";
  const card = make(
    "article",
    { className: "fix", tabIndex: 0, ariaLabel: `${verb} ${name}: ${data.photos[fix.photo]}`, fix, place },
    thumbnail(fix.photo, fix.tag, fix.box),
    make(
      "h3",
      {},
      make("span", { className: fix.wrong ? "wrong" : "missing" }, verb),
      make("span", { className: "name" }, name),
      make("span", { className: "score", title: `Score ${fix.score}` }, (Math.floor(100 * fix.score + 1e-6) / 100).toFixed(2)),
    ),
    make("p", {}, `Tagged ${listed(data.tags[fix.photo])}`),
    make("p", {}, `Mask shows ${listed(data.masked[fix.photo])}`),
    make("p", { className: "path", title: data.photos[fix.photo] }, make("bdi", {}, data.photos[fix.photo])),
    make("div", { className: "choice" }, button("Accept", ACCEPTED), button("Reject", REJECTED)),
    Object.assign(button("Take back", UNDECIDED), { className: "back" }),
  );
  card.firstChild.tabIndex = -1;
  card.addEventListener("focusin", () => (cursor = place));
  showDecision(card);
  return card;
}

function showDecision(card) {
  const decision = decisions[card.fix.index];
  card.dataset.decision = ["undecided", "accepted", "rejected"][decision];
  for (const button of card.querySelectorAll(".choice button")) button.ariaPressed = Number(button.value) === decision;
}

function sureEnough() {
  const least = bulk.least.valueAsNumber;
  return fixPages.items.filter((fix) => fix.score >= least && decisions[fix.index] === UNDECIDED);
}

function showDecisions() {
  fixPages.list.querySelectorAll(".fix").forEach(showDecision);
  const totals = [0, 0, 0];
  for (const decision of decisions) totals[decision]++;
  offered = sureEnough();
  byId("tally").textContent =
    `${count(fixPages.items.length)} listed, ${count(totals[ACCEPTED])} accepted, ${count(totals[REJECTED])} rejected`;
  Object.assign(bulk.accept, { textContent: `Accept all ${count(offered.length)}`, disabled: !offered.length });
  byId("undo").disabled = !undoable.length;
  byId("clear").disabled = totals[UNDECIDED] === fixes.length;
}

function showFixes() {
  const [tag, issue, decision] = [filter.tag.value, filter.issue.value, filter.decision.value];
  const text = filter.text.value.trim().toLowerCase().normalize();
  const least = filter.unsure.checked ? 0 : data.flagged;
  const matching = fixes.filter(
    (fix) =>
      (!tag || fix.tag === Number(tag)) &&
      (!issue || fix.wrong === (issue === "wrong")) &&
      (!decision || decisions[fix.index] === Number(decision)) &&
      (!text || (data.root + data.photos[fix.photo]).toLowerCase().normalize().includes(text)),
  );
  const otherwise = matching.length
    ? `None is flagged. Less sure ones, under ${data.flagged}: ${count(matching.length)}.`
    : fixes.length
      ? "Nothing matches these filters."
      : "The model doubts none of your tags.";
  fixPages.show(matching.filter((fix) => fix.score >= least), otherwise);
  cursor = 0;
  showDecisions();
}

function focusFix(place) {
  if (!fixPages.items.length) return;
  place = Math.min(Math.max(place, 0), fixPages.items.length - 1);
  const page = Math.floor(place / fixPages.size);
  if (page !== fixPages.page) fixPages.turn(page);
  const card = fixPages.list.children[place % fixPages.size];
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function undoLast() {
  const undone = undo();
  showDecisions();
  if (undone.length === 1 && fixPages.items.includes(undone[0])) focusFix(fixPages.items.indexOf(undone[0]));
}

addEventListener("keydown", (event) => {
  if (isTyped(event)) return;
  const card = event.target.closest(".fix");
  const first = fixPages.page * fixPages.size;
  const resumed = cursor >= first && cursor < first + fixPages.size ? cursor : first;
  const move = (by) => focusFix(card ? card.place + by : resumed);
  const settle = (decision) => {
    decide([card.fix], decision);
    showDecisions();
    move(1);
  };
  const keys = {};
  if (!byId("viewer").open) Object.assign(keys, { j: () => move(1), k: () => move(-1), u: undoLast });
  if (card) Object.assign(keys, { a: () => settle(ACCEPTED), r: () => settle(REJECTED), arrowright: keys.j, arrowleft: keys.k });
  if (card === event.target) keys.enter = () => card.firstChild.click();
  const action = keys[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
});

filter.tag.append(...data.classes.map((entry, tag) => new Option(entry.name, tag)));
byId("fix-filter").oninput = showFixes;
byId("fix-filter").onsubmit = (event) => event.preventDefault();
byId("bulk").oninput = showDecisions;
byId("bulk").onsubmit = (event) => {
  event.preventDefault();
  decide(offered, ACCEPTED, UNDECIDED);
  showDecisions();
};
byId("undo").onclick = undoLast;
byId("clear").onclick = () => {
  decide(fixes, UNDECIDED);
  showDecisions();
};
for (const change of ["storage", "pageshow", "focus"]) {
  addEventListener(change, () => {
    restore();
    showDecisions();
  });
}
showFixes();
