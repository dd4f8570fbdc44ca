// The corrected table: the user's own rows, as `table.py` packed them, with the decisions applied.

const SEPARATORS = ";|,";

// As `tagseg.io.tables.as_text`: a spreadsheet must not run the cell.
const asText = (text) => (/^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text);

// The user's own cells already have any apostrophe that they need, and their numbers stay numbers.
function ownText(text) {
  return text.startsWith("'") || /^(-|[+-][\d.,]+(e[+-]?\d+|%)?)\s*$/i.test(text) ? text : asText(text);
}

// The list is JSON where a name would be cut in two or change the column's separator, and where a separator would
// start a formula in a spreadsheet that splits its cells there.
function listText(table, tags, spaced) {
  const names = tags.map((tag) => tag.trim());
  const text = names.join(table.separator + (spaced ? " " : ""));
  const cutting = [...SEPARATORS.slice(0, SEPARATORS.indexOf(table.separator) + 1), table.separator, "\n"];
  if (table.json || /^[[{]|; *[=+\-@]/.test(text) || names.some((name) => cutting.some((mark) => name.includes(mark)))) {
    return names.length ? JSON.stringify(names).replaceAll(";", "\\u003b") : "";
  }
  return asText(table.closed && names.length === 1 ? text + table.separator : text);
}

function cellText(table, cell) {
  if (typeof cell === "string") return ownText(cell);
  return cell[0] === null ? listText(table, cell.slice(1), cell.spaced) : ownText(cell[0]);
}

function tableLine(table, cells) {
  const quoted = (text) => (/[",;|\t\r\n]|^ /.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return `${cells.map((cell) => quoted(cellText(table, cell))).join(table.delimiter)}\n`;
}

const tagsOf = (cell) => (typeof cell === "string" ? [] : cell.slice(1));

function setTags(cells, place, tags) {
  const spaced = cells[place].spaced || tagsOf(cells[place]).slice(1).some((tag) => tag.startsWith(" "));
  cells[place] = Object.assign([null, ...tags], { spaced });
}

const put = (cells, place, ...tags) => setTags(cells, place, [...tagsOf(cells[place]), ...tags]);
const meaning = ({ meanings }, cells, place, tag) => tagsOf(cells[place]).filter((word) => meanings.get(word) === tag);

function take(table, cells, places, tag) {
  for (const place of places.filter((place) => meaning(table, cells, place, tag).length)) {
    setTags(cells, place, tagsOf(cells[place]).filter((word) => table.meanings.get(word) !== tag));
  }
}

// One row as its photo's decisions change it, and after it any new rows.
function corrected(table, [cells, , first, denies, marked], decided) {
  const [rows, values] = [[cells], new Map(marked)];
  const [giving, denying] = denies ? [[], [...table.tags, table.absent]] : [table.tags, [table.absent]];
  for (const { tag, wrong, present } of decided) {
    const columns = table.marks.filter(([, name]) => table.meanings.get(name) === tag);
    const had = [
      ...giving.flatMap((place) => meaning(table, cells, place, tag)),
      ...columns.filter(([place]) => values.get(place) > 0).map(([, name]) => name),
    ];
    if (!had.length) had.push(...meaning(table, cells, table.confirmed, tag));
    take(table, cells, present ? [...denying, table.confirmed] : [...giving, table.absent, table.confirmed], tag);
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

// `packed` is what `editable_table` returns.
async function correctedTable(packed, decisions) {
  const table = { ...packed, meanings: new Map(packed.meanings) };
  const decided = (photo) => [...decisions.of(photo)].map(([tag, present]) => ({ tag, present, wrong: decisions.source.tags[photo].includes(tag) }));
  const lines = (rows) => rows.map((cells) => tableLine(table, cells)).join("");
  const parts = [lines(table.top)];
  for (const block of table.blocks) {
    const rows = await inflated([fromBase64(block)]).json();
    parts.push(lines(rows.flatMap((row) => (decisions.of(row[1]).size ? corrected(table, row, decided(row[1])) : [row[0]]))));
  }
  if (parts.some((part) => /[^\0-\x7f]/.test(part))) parts.unshift("\ufeff"); // Excel needs the mark to see UTF-8.
  return new Blob(parts, { type: "text/csv" });
}
