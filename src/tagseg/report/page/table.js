// The corrected table: the user's own rows, as `table.py` packed them, with the decisions applied.

const table = data.table;
const meanings = new Map(table.meanings);
const SEPARATORS = ";|,";

// As `tagseg.io.tables.as_text`: a spreadsheet must not run the cell.
const asText = (text) => (/^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text);

// The user's own cells already have any apostrophe that they need, and their numbers stay numbers.
function ownText(text) {
  return text.startsWith("'") || /^(-|[+-][\d.,]+(e[+-]?\d+|%)?)\s*$/i.test(text) ? text : asText(text);
}

// The list is JSON where a name would be cut in two or change the column's separator, and where a separator would
// start a formula in a spreadsheet that splits its cells there.
function listText(tags, spaced) {
  const names = tags.map((tag) => tag.trim());
  const text = names.join(table.separator + (spaced ? " " : ""));
  const cutting = [...SEPARATORS.slice(0, SEPARATORS.indexOf(table.separator) + 1), table.separator, "\n"];
  if (table.json || /^[[{]|; *[=+\-@]/.test(text) || names.some((name) => cutting.some((mark) => name.includes(mark)))) {
    return names.length ? JSON.stringify(names).replaceAll(";", "\\u003b") : "";
  }
  return asText(table.closed && names.length === 1 ? text + table.separator : text);
}

function cellText(cell) {
  if (typeof cell === "string") return ownText(cell);
  return cell[0] === null ? listText(cell.slice(1), cell.spaced) : ownText(cell[0]);
}

function line(cells) {
  const quoted = (text) => (/[",;|\t\r\n]|^ /.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return `${cells.map((cell) => quoted(cellText(cell))).join(table.delimiter)}\n`;
}

const tagsOf = (cell) => (typeof cell === "string" ? [] : cell.slice(1));

function setTags(cells, place, tags) {
  const spaced = cells[place].spaced || tagsOf(cells[place]).slice(1).some((tag) => tag.startsWith(" "));
  cells[place] = Object.assign([null, ...tags], { spaced });
}

const put = (cells, place, ...tags) => setTags(cells, place, [...tagsOf(cells[place]), ...tags]);
const meaning = (cells, place, tag) => tagsOf(cells[place]).filter((word) => meanings.get(word) === tag);

function take(cells, places, tag) {
  for (const place of places.filter((place) => meaning(cells, place, tag).length)) {
    setTags(cells, place, tagsOf(cells[place]).filter((word) => meanings.get(word) !== tag));
  }
}

// One row as its photo's decisions change it, and after it any new rows.
function corrected([cells, , first, denies, marked], decided) {
  const [rows, values] = [[cells], new Map(marked)];
  const [giving, denying] = denies ? [[], [...table.tags, table.absent]] : [table.tags, [table.absent]];
  for (const { tag, wrong, present } of decided) {
    const columns = table.marks.filter(([, name]) => meanings.get(name) === tag);
    const had = [
      ...giving.flatMap((place) => meaning(cells, place, tag)),
      ...columns.filter(([place]) => values.get(place) > 0).map(([, name]) => name),
    ];
    take(cells, present ? [...denying, table.confirmed] : [...giving, table.absent, table.confirmed], tag);
    for (const [place] of columns) if (values.get(place) === (present ? -1 : 1)) cells[place] = table.markWords[0];
    const verdict = present ? table.confirmed : table.absent;
    if (had.length) put(cells, verdict, ...(present ? had.slice(0, 1) : new Set(had)));
    if (had.length || wrong || !first) continue;

    const column = columns.find(([, name]) => name.trim() === table.spellings[tag]) ?? columns[0];
    const name = column?.[1] ?? table.spellings[tag];
    let row = cells;
    if (table.perPhoto && (denies || [...table.tags, table.absent].some((place) => tagsOf(cells[place]).length))) {
      rows.push((row = cells.map((cell, place) => (table.perPhoto.includes(place) ? cell : ""))));
    }
    put(row, verdict, name);
    if (!present) continue;
    if (table.confidence !== null) row[table.confidence] = table.certain;
    if (column) row[column[0]] = table.markWords[1];
    if (table.tags.length) put(row, table.tags.find((place) => !tagsOf(row[place]).length) ?? table.tags.at(-1), name);
  }
  return rows;
}

function unpacked(block) {
  const bytes = Uint8Array.from(atob(block), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function correctedTable() {
  restore();
  const decided = new Map();
  for (const { index, photo, tag, wrong } of fixes) {
    if (decisions[index] === UNDECIDED) continue;
    if (!decided.has(photo)) decided.set(photo, []);
    decided.get(photo).push({ tag, wrong, present: (decisions[index] === ACCEPTED) !== wrong });
  }
  const parts = [table.top.map(line).join("")];
  for (const block of table.blocks) {
    const rows = (await unpacked(block)).flatMap((row) => (decided.has(row[1]) ? corrected(row, decided.get(row[1])) : [row[0]]));
    parts.push(rows.map(line).join(""));
  }
  if (parts.some((part) => /[^\0-\x7f]/.test(part))) parts.unshift("\ufeff"); // Excel needs the mark to see UTF-8.
  return new Blob(parts, { type: "text/csv" });
}

byId("download").onclick = async (event) => {
  if (event.detail > 1) return;
  unsaved = false;
  const href = URL.createObjectURL(await correctedTable());
  make("a", { href, download: table.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};
