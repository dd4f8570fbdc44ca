// Each photo beside its true mask and its predicted one. They come worst first.

const filter = byId("photo-filter").elements;
const photoPages = new Pages(byId("photo-list"), byId("photo-pager"), 20, photoRow);

function fault(photo, tag) {
  if (!data.masked[photo].includes(tag)) return "missed";
  return data.tags[photo].includes(tag) ? "" : "alarm";
}

const classesIn = (photo) => Object.keys(data.ious[photo]).map(Number);

function photoRow(photo) {
  const words = { missed: "missed", alarm: "false alarm" };
  const lines = classesIn(photo).map((tag) => {
    const verdict = words[fault(photo, tag)] ?? `IoU ${percent(data.ious[photo][tag])}`;
    return make("p", {}, swatch(tag), `${data.classes[tag].name}: ${verdict}`);
  });
  if (!lines.length) lines.push(make("p", {}, "Neither mask has a class."));
  const side = (title, layer) => make("figure", {}, thumbnail(photo, layer), make("figcaption", {}, title));
  return make(
    "article",
    { className: "class" },
    make("header", {}, make("h3", {}, data.photos[photo]), ...lines),
    make("div", { className: "gallery wide" }, side("Photo"), side("Truth", "true"), side("Prediction", "predicted")),
  );
}

function showPhotos() {
  const text = filter.text.value.trim().toLowerCase();
  const [only, kind] = [filter.tag.value, filter.fault.value];
  const fits = (photo, tag) => (!only || tag === Number(only)) && (!kind || fault(photo, tag) === kind);
  const photos = [...data.photos.keys()]
    .filter((photo) => data.photos[photo].toLowerCase().includes(text))
    .filter((photo) => !(only || kind) || classesIn(photo).some((tag) => fits(photo, tag)));
  if (only) photos.sort((a, b) => data.ious[a][only] - data.ious[b][only]);
  photoPages.show(photos, "No photo on this page matches.");
}

filter.tag.append(...data.classes.map((entry, tag) => new Option(entry.name, tag)));
byId("photo-filter").oninput = showPhotos;
byId("photo-filter").onsubmit = (event) => event.preventDefault();
showPhotos();
