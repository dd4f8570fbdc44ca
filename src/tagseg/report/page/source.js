// A source is all that the components know of a run. They are plain scripts that share one scope, build their own
// elements, and ask for nothing but a source's URLs. `components.html` lists them in the order to load them in.
//
// A photo is its place in the columns, a tag is a class's place in `classes`, and pixels are those of the upright photo.
//
//   classes     [{name, colour: "#rrggbb"}]. ClassList also reads each class's facts from run.json, and `best`
//               and `worst`, which are lists of [photo, quality].
//   background  Whether a mask's 0 is the background, so that class k is k + 1. Values of no class stay clear.
//   fixes       [{photo, tag, score, wrong, box: [left, top, right, bottom] or []}], surest first
//   root        Optional: the start of every photo's path that `names` leave off
//   lazy        Optional: whether thumbnails are asked for only as they come into sight
//   flagged     The score from which a fix counts as flagged
//
// Columns, with an entry for each photo:
//
//   names       What it is shown as and found by
//   tags        Its tags, before any decision
//   masked      The classes in its mask
//   qualities   The estimated quality of each of those, from 0 to 1
//   quality     That of the whole mask, or null
//
// Functions of a photo. Each returns its answer or a promise of it, and nothing if there is none:
//
//   thumbnail(photo)    The URL of a picture some 300 pixels long
//   picture(photo)      The URL of the picture at its own size. Until it has loaded, the thumbnail stands in.
//   mask(photo, small)  A mask at any size: the URL of a grey or palette PNG, as a run stores it, or {width, height,
//                       values}, row by row. With `small` it is for a thumbnail.
//   size(photo)         [width, height]. Without it, the largest picture that loads is taken to be whole.
//   absence(photo)      Optional: why its picture did not load
//   standing(photo)     Optional, and never a promise: what the user made of its mask, in a word or two, or ""

const classNames = (source, tags) => tags.map((tag) => source.classes[tag].name).join(", ") || "nothing";
const classOptions = (source, before = "") => source.classes.map(({ name }, tag) => [tag, before + name]);
const swatch = (source, tag) => make("i", { className: "swatch", style: `background: ${source.classes[tag].colour}` });

// Whether a photo's name has this text. The folder that all photos share counts only for what looks like a path.
function nameTest(source, text) {
  const wanted = folded(text.trim());
  const root = /[\\/]/.test(wanted) ? (source.root ?? "") : "";
  return (photo) => !wanted || folded(root + source.names[photo]).includes(wanted);
}

// A long path loses its start, not its end.
const pathLine = (name, tag = "p") => make(tag, { className: "path", title: name }, make("bdi", {}, name));

// The loaded image, or nothing if there is no URL or the browser cannot open it.
async function loadImage(answer) {
  const src = await answer;
  if (!src) return;
  return new Promise((done) => {
    const image = make("img", { alt: "", draggable: false, decoding: "async", onload: () => done(image), onerror: () => done(), src });
  });
}

const naturalSize = (image) => image && [image.naturalWidth, image.naturalHeight];
