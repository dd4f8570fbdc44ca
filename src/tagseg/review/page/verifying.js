// Verifying: a random sample of each class's masks to judge, and the figure that the answers give.

class Verifier {
  constructor(source, decisions) {
    this.source = source;
    const masksOf = ({ photo, tag }) => [{ mask: source.ownMask(photo, "run"), value: tag + Number(source.background) }];
    const question = ({ photo, tag }) => {
      const { name } = source.classes[tag];
      const answer = (text, key, right) => ({ text, key, request: { kind: "answer", photo, tag, right } });
      return {
        title: ["Is the mask of ", make("b", {}, name), " right?"],
        note: source.masked[photo].includes(tag) ? "It is right if you would use it as it is. Press M to see the photo without it." : `Nothing is marked as ${name}. That is right only if the photo shows none.`,
        answers: [answer("Right", "Y", true), answer("Wrong", "N", false)],
      };
    };
    this.quiz = new Quiz(source, decisions, { masksOf, question });
    this.quiz.viewer.legend.hidden = true;
    this.pages = new Pages("rows", 25, (tag) => this.#row(tag));
    this.pages.items = [...source.classes.keys()];
    this.element = this.pages.element;
  }

  update() {
    keepingFocus(this.element, () => this.pages.turn(this.pages.page));
  }

  async #check(tag) {
    const { photos, answers } = this.source.classes[tag].verified;
    const items = photos.map((photo, k) => ({ photo, tag, answered: [true, false].indexOf(answers[k]) }));
    await this.quiz.open(items, Math.max(answers.indexOf(null), 0));
    this.pages.reach(tag).querySelector("button").focus();
  }

  #row(tag) {
    const { source } = this;
    const { name, verified } = source.classes[tag];
    const { verdict, share, low, high, right, answered, sample, population } = verified;
    const figure = make("div", { className: "figure" });
    if (answered) {
      const range = make("span", { className: `range ${verdict ?? ""}`, style: `--low: ${low}; --high: ${high}; --share: ${share}` });
      figure.append(make("p", {}, make("strong", {}, `${percent(share)} right`), verdict ? "" : " so far", `, likely ${percent(low)} to ${percent(high)}`), range);
    }
    const checked = answered ? (verdict ? "" : `${right} of ${answered} right, ${sample - answered} to go.`) : "Not verified.";
    figure.append(make("p", {}, sample ? `${checked} The sample is ${sample} of ${counted(population, "photo")}.` : "No photo can be drawn: none has this class, or you taught them all."));
    const earlier = source.stale.findLast((row) => row.class === name);
    if (earlier) figure.append(make("p", {}, `An earlier fit had ${earlier.right} of ${earlier.answered} right.`));
    const text = verdict ? "Look again" : answered ? "Go on" : `Check ${counted(sample, "photo")}`;
    const start = button(text, () => this.#check(tag), { className: verdict ? "" : "primary", disabled: !sample, title: `Verify ${name}` });
    return make("article", { className: "row lesson" }, make("div", {}, classHeading(source, tag), verdictLine(source.classes[tag])), figure, start);
  }
}
