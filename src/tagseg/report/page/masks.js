// Masks: reading their values, and painting them.

const FILL_OPACITY = 105;
const CASING = packedColour(0, 0, 0, 200);

function packedColour(...rgba) {
  return new Uint32Array(Uint8Array.from(rgba).buffer)[0];
}

const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const inflated = (parts) => new Response(new Blob(parts).stream().pipeThrough(new DecompressionStream("deflate")));

// What a source gave for a mask, as {width, height, values}. Nothing if there is none or it cannot be fetched.
// A browser holds pictures back while any fetch of a higher `priority` waits.
async function loadMask(answer, priority) {
  const mask = await answer;
  if (typeof mask !== "string") return mask;
  if (mask.startsWith("data:")) return pngValues(fromBase64(mask.split(",")[1]).buffer); // A page's policy may forbid fetching it.
  const response = await fetch(mask, { priority }).catch(() => {});
  if (response?.ok) return pngValues(await response.arrayBuffer());
}

// A canvas would give a palette's colours in place of its indices, 8 bits of 16, and in some browsers added noise.
async function pngValues(file) {
  const [view, parts] = [new DataView(file), []];
  const [width, height, bits] = [view.getUint32(16), view.getUint32(20), view.getUint8(24)];
  if (![0, 3].includes(view.getUint8(25)) || view.getUint8(28)) throw Error("A mask must be a grey or palette PNG, not interlaced.");
  for (let at = 8; at < file.byteLength; at += 12 + view.getUint32(at)) {
    if (view.getUint32(at + 4) === 0x49444154) parts.push(new Uint8Array(file, at + 8, view.getUint32(at))); // IDAT
  }
  const bytes = new Uint8Array(await inflated(parts).arrayBuffer());
  const [length, values] = [Math.ceil((width * bits) / 8), new (bits > 8 ? Uint16Array : Uint8Array)(width * height)];
  let above = new Uint8Array(length);
  for (let y = 0; y < height; y++) {
    const [start, out] = [y * (length + 1), y * width];
    const row = bytes.subarray(start + 1, start + 1 + length);
    if (bytes[start]) unfilter(bytes[start], row, above, bits > 8 ? 2 : 1);
    if (bits === 8) values.set(row, out);
    else if (bits === 16) for (let x = 0; x < width; x++) values[out + x] = (row[2 * x] << 8) | row[2 * x + 1];
    else for (let x = 0; x < width; x++) values[out + x] = (row[(x * bits) >> 3] >> (8 - bits - ((x * bits) & 7))) & ((1 << bits) - 1);
    above = row;
  }
  return { width, height, values };
}

// PNG's filters 1 to 4: Sub, Up, Average and Paeth.
function unfilter(kind, row, above, step) {
  for (let x = 0; x < row.length; x++) {
    const left = x < step ? 0 : row[x - step];
    const up = above[x];
    if (kind < 4) row[x] += kind === 1 ? left : kind === 2 ? up : (left + up) >> 1;
    else {
      const corner = x < step ? 0 : above[x - step];
      const fromLeft = Math.abs(up - corner);
      const fromUp = Math.abs(left - corner);
      const fromCorner = Math.abs(left + up - 2 * corner);
      row[x] += fromLeft <= Math.min(fromUp, fromCorner) ? left : fromUp <= fromCorner ? up : corner;
    }
  }
}

// For each value of a mask, its colours inside and along the edge. Both are 0 unless `shown(tag)`.
function maskPaints(source, shown) {
  const first = Number(source.background);
  const [fills, edges] = [0, 1].map(() => new Uint32Array(first + source.classes.length));
  source.classes.forEach(({ colour }, tag) => {
    if (!shown(tag)) return;
    const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    fills[first + tag] = packedColour(...rgb, FILL_OPACITY);
    edges[first + tag] = packedColour(...rgb, 255);
  });
  return { fills, edges };
}

// Paints the mask so that it covers [left, top, width, height] of the canvas. An outline is a bright line beside a dark
// one, so one of them shows on any backdrop. It is drawn in the canvas's pixels, and so is as thin at every zoom.
function paintMask(canvas, mask, { fills, edges }, [left, top, wide, high], line) {
  const { width, height } = canvas;
  const [x0, x1] = [left, left + wide].map((x) => clamp(Math.round(x), 0, width));
  const [y0, y1] = [top, top + high].map((y) => clamp(Math.round(y), 0, height));
  const [w, h, pen] = [x1 - x0, y1 - y0, canvas.getContext("2d")];
  pen.clearRect(0, 0, width, height);
  if (!(w > 0 && h > 0)) return;
  const nearest = (at, length, size) => clamp(Math.floor(((at + 0.5) / length) * size), 0, size - 1);
  const columns = Int32Array.from({ length: w }, (_, x) => nearest(x0 + x - left, wide, mask.width));
  const shown = new Uint16Array(w * h); // A value + 1, or 0 where nothing is painted.
  for (let y = 0; y < h; y++) {
    const row = nearest(y0 + y - top, high, mask.height) * mask.width;
    for (let x = 0; x < w; x++) {
      const value = mask.values[row + columns[x]];
      if (value < edges.length && edges[value]) shown[y * w + x] = value + 1;
    }
  }
  const image = new ImageData(w, h);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < shown.length; at++) if (shown[at]) pixels[at] = fills[shown[at] - 1];
  const crossings = []; // Each pixel beside an edge, then the step that leads away from the edge.
  for (let y = 0; y < h; y++) {
    for (let x = 0, at = y * w; x < w; x++, at++) {
      if (x && shown[at] !== shown[at - 1]) crossings.push(at, 1, at - 1, -1);
      if (y && shown[at] !== shown[at - w]) crossings.push(at, w, at - w, -w);
    }
  }
  for (const dark of [false, true]) {
    for (let k = 0; k < crossings.length; k += 2) {
      const [at, step] = [crossings[k], crossings[k + 1]];
      const own = shown[at];
      if (dark ? own > shown[at - step] : !own) continue;
      for (let n = 0; n < (dark ? Math.ceil(line / 2) : line) && shown[at + n * step] === own; n++) {
        pixels[at + n * step] = dark ? CASING : edges[own - 1];
      }
    }
  }
  pen.putImageData(image, x0, y0);
}

// [tag, share of the area] for each class in the mask, largest first.
function classShares(source, { values }) {
  const counts = new Uint32Array(65536);
  for (let at = 0; at < values.length; at++) counts[values[at]]++;
  const shares = source.classes.map((_, tag) => [tag, counts[tag + Number(source.background)] / values.length]);
  return shares.filter(([, share]) => share).sort((a, b) => b[1] - a[1]);
}
