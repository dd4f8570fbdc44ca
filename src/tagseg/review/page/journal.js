// Decisions in words, and the list in which each can be undone.

const DECISION_KINDS = { tag: "Tags", click: "Clicks and boxes", mark: "Marks", pick: "Picks", answer: "Answers for a sample" };
const guessLetter = (guess) => String.fromCharCode(65 + guess);

function describe(source, { kind, tag, value, picked, clicks: [click] = [] }) {
  const judged = value ? "right" : "wrong";
  if (kind === "tag") return value ? `Has ${tag}` : `Has no ${tag}`;
  if (kind === "mark") return `The mask is ${judged}`;
  if (kind === "answer") return `In the sample, ${tag} is ${judged}`;
  if (kind === "pick") return `Picked ${Number.isInteger(picked) ? `guess ${guessLetter(picked)}` : "no guess"} for ${tag}`;
  const removing = source.background && click.tag === source.labels[0];
  const taken = click.over && click.over !== click.tag && !click.width ? ` ${click.over}` : "";
  return `${click.width ? "Box" : "Click"} to ${removing ? `remove${taken}` : `add ${click.tag}`}`;
}

function describeLines(source, lines) {
  if (lines.length !== 1) return counted(lines.length, "decision");
  return `${describe(source, lines[0])}, in ${source.names[lines[0].photo] ?? lines[0].file}`;
}

function describeRequests(source, requests) {
  const asLine = (own) => {
    const { photo, tag } = own.kind === "pick" ? source.choices.get(own.choice) : own;
    return { ...own, photo, tag: source.classes[tag]?.name, value: own.present ?? own.right, clicks: [{ tag: source.labels[own.label], width: own.width }] };
  };
  return describeLines(source, requests.map(asLine));
}

function withdrawButton(decisions, line) {
  const onclick = (event) => event.detail < 2 && decisions.withdraw([line]); // The next line moves under a double click.
  return button("Undo", onclick, { className: "withdraw", ariaLabel: `Undo: ${describeLines(decisions.source, [line])}` });
}

class DecisionList {
  constructor(source, decisions, viewer) {
    Object.assign(this, { source, decisions, viewer, total: make("output", {}) });
    this.pages = new Pages("rows", 30, (line) => this.#row(line));
    this.form = filterForm(
      () => this.#list(0),
      searchField("Find a photo or class"),
      menu("kind", "Kind of decision", [["", "All kinds"], ...Object.entries(DECISION_KINDS)]),
      menu("state", "State", [["", "Learned or not"], ["new", "Not learned yet"], ["lost", "Lost"]]),
      this.total,
    );
    this.element = make("div", {}, this.form, this.pages.element);
  }

  update() {
    keepingFocus(this.pages.list, () => this.#list(this.pages.page), this.form.elements.text);
  }

  #list(page) {
    const [{ source, pages }, { lines }] = [this, this.decisions];
    const { text, kind, state } = Object.fromEntries(new FormData(this.form));
    const wanted = folded(text.trim());
    const matching = lines.filter((line) => (!kind || line.kind === kind) && (!state || line[state]) && (!wanted || folded(describeLines(source, [line])).includes(wanted)));
    pages.show(matching.reverse(), lines.length ? "Nothing matches these filters." : "None yet. Open a photo to correct its tags or its mask.");
    if (page && matching.length) pages.turn(page);
    this.total.textContent = (matching.length < lines.length ? `${count(matching.length)} of ` : "") + counted(lines.length, "decision");
  }

  #row(line) {
    const [{ source }, { photo }] = [this, line];
    const picture = photo === null ? make("span", { className: "well" }) : thumbnailButton(source, photo, () => this.viewer.open([photo]));
    const state = line.lost ? `lost: ${line.lost}` : line.new === null ? "" : line.new ? "not learned yet" : "learned";
    const time = new Date(line.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const about = [make("h3", {}, describe(source, line)), pathLine(source.names[photo] ?? line.file), make("p", {}, time, state && ", ", make("b", { className: line.lost ? "lost" : "" }, state))];
    return make("article", { className: "row decision" }, picture, make("div", {}, ...about), withdrawButton(this.decisions, line));
  }
}
