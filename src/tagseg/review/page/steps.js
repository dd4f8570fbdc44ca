// What to do next: the three steps of a review, each with where it stands.

class Steps {
  element = make("ol", { className: "steps" });

  constructor(source, decisions, teaching, learner) {
    Object.assign(this, { source, decisions, teaching, learner });
  }

  update() {
    const { source: { classes, earlier }, decisions: { fresh }, teaching, learner } = this;
    const [doubtful, verified] = [classes.filter(({ verdict }) => verdict !== "sound").length, classes.filter(({ basis }) => basis === "verified").length];
    const needs = [doubtful && `${counted(doubtful, "class is", "classes are")} not sound.`, teaching.open.length && `The model has ${counted(teaching.open.length, "question")} for you.`].filter(Boolean);
    const { problem } = learner.watch.state;
    const learning = [
      learner.running && "It is learning now.",
      problem && `The fit cannot be repeated. ${problem}`,
      fresh && `${counted(fresh, "decision waits", "decisions wait")} to be learned.`,
      earlier && "See the masks before and after.",
      "It carries your corrections to every photo.",
    ].find(Boolean);
    const steps = [
      ["teach", "Teach", needs.join(" ") || "Where a class looks wrong, a few clicks put it right."],
      ["learn", "Learn again", learning],
      ["verify", "Verify", verified ? `You have verified ${count(verified)} of ${counted(classes.length, "class", "classes")}.` : "Judge a small sample, to measure each class."],
    ];
    const disproved = classes.some(({ basis, verdict }) => basis === "verified" && verdict !== "sound");
    const next = fresh || learner.running ? "learn" : disproved || (needs.length && !earlier) ? "teach" : verified < classes.length && "verify";
    steps.forEach(([id, title, text], k) => {
      const item = this.element.children[k] ?? this.element.appendChild(make("li", {}, make("a", { href: `#${id}` })));
      item.firstChild.ariaCurrent = id === next ? "step" : null;
      item.firstChild.replaceChildren(make("h3", {}, `${k + 1}. ${title}`, id === next ? make("span", {}, "Next") : ""), make("p", {}, text));
    });
  }
}
