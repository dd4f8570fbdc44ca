// Each photo beside its true mask and its predicted one. They come worst first.

const filter = byId("photo-filter").elements;
const photoPages = new Pages("photo-list", 20, photoRow);
const sides = (photo) => [
  { title: "Truth", mask: data.pictures[photo].true },
  { title: "Prediction", mask: data.pictures[photo].predicted },
];
const viewer = new Viewer(source, { masksOf: sides });

function fault(photo, tag) {
  if (!data.masked[photo].includes(tag)) return "missed";
  return data.tags[photo].includes(tag) ? "" : "alarm";
}

const classesIn = (photo) => Object.keys(data.ious[photo]).map(Number);

function photoRow(photo, place) {
  const words = { missed: "missed", alarm: "false alarm" };
  const lines = classesIn(photo).map((tag) => {
    const verdict = words[fault(photo, tag)] ?? `IoU ${percent(data.ious[photo][tag])}`;
    return make("p", {}, swatch(source, tag), `${data.classes[tag].name}: ${verdict}`);
  });
  if (!lines.length) lines.push(make("p", {}, "Neither mask has a class."));
  const enlarge = async () => photoPages.reach(await viewer.open(photoPages.items, place)).querySelector("button").focus();
  const side = ({ title, mask }) => make("figure", {}, thumbnailButton(source, photo, enlarge, { mask }), make("figcaption", {}, title));
  return make(
    "article",
    { className: "class" },
    make("header", {}, make("h3", {}, data.names[photo]), ...lines),
    make("div", { className: "gallery wide" }, ...[{ title: "Photo", mask: null }, ...sides(photo)].map(side)),
  );
}

function showPhotos() {
  const [only, kind] = [filter.tag.value, filter.fault.value];
  const fits = (photo, tag) => (!only || tag === Number(only)) && (!kind || fault(photo, tag) === kind);
  const photos = [...data.names.keys()]
    .filter(nameTest(source, filter.text.value))
    .filter((photo) => !(only || kind) || classesIn(photo).some((tag) => fits(photo, tag)));
  if (only) photos.sort((a, b) => data.ious[a][only] - data.ious[b][only]);
  photoPages.show(photos, "No photo on this page matches.");
}

byId("photos").append(photoPages.element);
filter.tag.append(...data.classes.slice(0, -1).map((entry, tag) => new Option(entry.name, tag))); // The last is what is ignored.
byId("photo-filter").oninput = showPhotos;
byId("photo-filter").onsubmit = (event) => event.preventDefault();
showPhotos();
