// Being asked: for each class, the model's guesses to pick from, and then the photos to click on.

const [LEADS, LEADS_SHOWN] = [8, 4];

class Teaching {
  open = []; // The choices that the user has not answered.

  constructor(source, decisions, viewer) {
    Object.assign(this, { source, decisions, viewer });
    const guesses = ({ masks }) => [...Array(masks).keys()];
    const masksOf = (item) => guesses(item).map((k) => ({ title: guessLetter(k), mask: `api/${source.run}/choices/${item.choice}/${k}`, value: 1 }));
    const question = (item) => {
      const answer = (text, key, picked) => ({ text, key, request: { kind: "pick", choice: item.choice, picked } });
      return {
        title: ["Which shows ", make("b", {}, source.classes[item.tag].name), " best?"],
        note: "Click the best picture, even if its outline is rough. They zoom together.",
        answers: [...guesses(item).map((k) => answer(`Guess ${guessLetter(k)}`, guessLetter(k), k)), answer("None", "N", null)],
      };
    };
    const quiz = (this.quiz = new Quiz(source, decisions, { masksOf, question }));
    quiz.viewer.legend.hidden = true;
    quiz.viewer.element.classList.add("picking");
    quiz.viewer.tool = { click: (_, { target }) => quiz.answer(quiz.viewer.stage.panes.findIndex((pane) => pane.element.contains(target))) };
    this.pages = new Pages("rows", 12, (tag) => this.#row(tag));
    this.element = this.pages.element;
  }

  offer(open) {
    this.open = open;
    for (const own of open) this.source.choices.set(own.choice, own);
  }

  // The worst verdict first, and within it those with questions. Answering moves no row.
  get order() {
    const { classes, choices } = this.source;
    const asked = new Set([...choices.values()].map(({ tag }) => tag));
    const rank = (tag) => 4 * VERDICTS.indexOf(classes[tag].verdict) + 2 * !asked.has(tag) + (classes[tag].quality ?? 0);
    return [...classes.keys()].sort((a, b) => rank(a) - rank(b));
  }

  update() {
    this.pages.items = this.order;
    keepingFocus(this.element, () => this.pages.turn(this.pages.page));
  }

  async teach(tag) {
    const own = this.open.filter((choice) => choice.tag === tag).map((choice) => ({ ...choice }));
    if (own.length && !(await this.quiz.open(own))) return;
    const leads = await this.#leads(tag);
    if (leads.length) this.viewer.open(leads);
    else alerts.passing(`No photo of ${this.source.classes[tag].name} is left to click in.`);
  }

  async #leads(tag) {
    return (await this.source.ask(`leads/${tag}?count=${LEADS}`)).map((photo) => ({ photo, tag, lead: true }));
  }

  #row(tag) {
    const { source, decisions } = this;
    const { name } = source.classes[tag];
    const questions = this.open.filter((choice) => choice.tag === tag).length;
    const given = decisions.lines.filter((line) => (line.kind === "pick" ? line.tag === name : line.clicks?.some((click) => [click.tag, click.over].includes(name)))).length;
    const facts = [questions && `${counted(questions, "question")} for you`, given && `${counted(given, "pick or click", "picks and clicks")} so far`].filter(Boolean).join(", ");
    const strip = make("div", { className: "strip" });
    this.#leads(tag).then((leads) => {
      const picture = ({ photo }, place) => Object.assign(thumbnailButton(source, photo, () => this.viewer.open(leads, place), { only: tag }), { tabIndex: -1 });
      strip.append(...leads.slice(0, LEADS_SHOWN).map(picture));
    });
    const urgent = questions || (source.classes[tag].verdict !== "sound" && !given);
    const start = button(questions ? "Pick a mask" : "Click on errors", () => this.teach(tag), { className: urgent ? "primary" : "", title: `Teach ${name}` });
    return make("article", { className: "row lesson" }, make("div", {}, classHeading(source, tag), verdictLine(source.classes[tag]), make("p", {}, facts)), strip, start);
  }
}
