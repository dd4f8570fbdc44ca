// A small picture of a photo under its mask.

const THUMBNAIL_SIDE = 320;

function nearSight(element) {
  return new Promise((done) => {
    const look = (entries, observer) => entries.some((entry) => entry.isIntersecting) && done(observer.disconnect());
    new IntersectionObserver(look, { rootMargin: "300px", scrollMargin: "300px" }).observe(element);
  });
}

// Options: `only`, the one class to paint; `box`, as a fix has it; `mask`, in place of the source's, or null for none;
// `delay`, the milliseconds after which it is loaded if it is still in the page; `onmissing`, called if no photo loads.
function thumbnail(source, photo, { only, box = [], mask, delay = 0, onmissing } = {}) {
  const well = make("span", { className: "well" });
  setTimeout(async () => {
    if (!well.isConnected) return;
    if (source.lazy) await nearSight(well);
    const wanted = mask === undefined ? source.mask(photo, true) : mask;
    const [image, values, whole] = await Promise.all([loadImage(source.thumbnail(photo)), loadMask(wanted, "low"), box.length && source.size(photo)]);
    const [width, height] = naturalSize(image) ?? (values ? [values.width, values.height] : [4, 3]);
    const frame = make("span", { className: "frame", style: `--shape: ${width / height}` });
    if (image) frame.append(image);
    if (values) {
      const [w, h] = [width, height].map((side) => Math.ceil((side * THUMBNAIL_SIDE) / Math.max(width, height)));
      const canvas = make("canvas", { className: "layer", width: w, height: h });
      paintMask(canvas, values, maskPaints(source, (tag) => tag === (only ?? tag)), [0, 0, w, h], 3);
      frame.append(canvas);
    }
    if (image && box.length) frame.append(marker({ box }, whole ?? [width, height]));
    if (!image) frame.append(make("span", { className: "absent" }, "No picture"));
    well.append(frame);
    if (!image) onmissing?.();
  }, delay);
  return well;
}

// A button round `thumbnail`.
function thumbnailButton(source, photo, onclick, options) {
  const name = source.names[photo];
  return button(thumbnail(source, photo, options), onclick, { className: "thumbnail", title: name, ariaLabel: `Enlarge ${name}` });
}

// A dot on the pixel {x, y} or the outline of {box}, for an element that covers a photo of this size.
// It may have a `colour`, a `title`, and a `text` of one letter.
function marker({ x, y, box, colour, title = "", text = "" }, [width, height]) {
  const share = (part, whole) => `${(100 * part) / whole}%`;
  const element = make("span", { className: box ? "box" : "dot", title }, text);
  const [left, top, right, bottom] = box ?? [x + 0.5, y + 0.5];
  Object.assign(element.style, { left: share(left, width), top: share(top, height) });
  if (box) Object.assign(element.style, { width: share(right - left, width), height: share(bottom - top, height) });
  if (colour) element.style.setProperty("--marker", colour);
  return element;
}
