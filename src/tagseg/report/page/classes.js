// Each class with its figures, and its best and worst masks.

const classes = data.classes.map((entry, tag) => ({ ...entry, tag, flagged: 0 }));
for (const fix of fixes) classes[fix.tag].flagged += fix.score >= data.flagged;
const classPages = new Pages(byId("class-list"), byId("class-pager"), 25, classRow);

function classRow(entry) {
  const meter = (label, share) => [
    make("dt", {}, label),
    make("dd", {}, make("span", { className: "meter", style: `--value: ${share ?? 0}` }), percent(share)),
  ];
  const gallery = (label, examples) => {
    const figures = examples.map(([photo, quality]) =>
      make("figure", {}, thumbnail(photo, entry.tag), make("figcaption", { title: "Estimated quality" }, percent(quality))),
    );
    return make("div", { className: "gallery" }, ...(figures.length ? [make("h4", {}, label), ...figures] : []));
  };
  const onclick = () => {
    byId("fix-filter").reset();
    filter.tag.value = entry.tag;
    showFixes();
  };
  const counts = make("p", {}, `${count(entry.photos)} tagged, ${count(entry.masks)} masked`);
  if (entry.flagged) counts.append(", ", make("a", { href: "#fixes", onclick }, `${count(entry.flagged)}\u00a0flagged`));
  const meters = [meter("Quality", entry.quality), meter("Precision", entry.precision), meter("Recall", entry.recall)];
  const measured = entry.basis === "measured";
  if (measured) meters.unshift(meter("IoU", entry.iou));
  const basis = measured ? `measured on ${count(entry.iou_masks)} held-out masks` : "estimated";
  const verdict = make("p", { className: `verdict ${entry.verdict}` }, make("b", {}, entry.verdict), `, ${basis}`);
  return make(
    "article",
    { className: "class" },
    make("header", {}, make("h3", {}, swatch(entry.tag), entry.name), verdict, counts, make("dl", {}, ...meters.flat())),
    entry.best.length ? gallery("Best", entry.best) : make("p", { className: "empty" }, "No mask shows this class."),
    gallery("Worst", entry.worst),
  );
}

function showClasses() {
  const text = byId("class-search").value.trim().toLowerCase();
  const rank = {
    given: (entry) => entry.tag,
    verdict: (entry) => ["failed", "check", "sound"].indexOf(entry.verdict),
    quality: (entry) => entry.quality ?? -1,
    photos: (entry) => entry.photos,
    flagged: (entry) => -entry.flagged,
  }[byId("class-order").value];
  const matching = classes.filter((entry) => entry.name.toLowerCase().includes(text));
  classPages.show(matching.sort((a, b) => rank(a) - rank(b)), "No class has that name.");
}

byId("class-search").oninput = byId("class-order").oninput = showClasses;
showClasses();
