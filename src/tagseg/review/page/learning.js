// Learning again: its progress, the masks before and after, and the command that does the same.

const duration = (seconds) => (seconds < 90 ? `${Math.round(seconds)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`);
// A step that has counted to its end is followed by work that counts nothing.
const progressText = ({ step, done, total }) => (done < total ? `${step}: ${count(done)} of ${count(total)}` : total ? "Working…" : `${step}…`);

class Learner {
  #commandOf = null; // What the command was last asked for.
  #changes = null;

  // `viewer` is the one to correct a photo in.
  constructor(source, decisions, watch, viewer) {
    Object.assign(this, { source, decisions, watch, text: make("p", { role: "status" }), progress: make("progress", { ariaLabel: "This step" }) });
    this.action = button("", (event) => event.detail < 2 && (this.running ? this.#send("DELETE") : this.start()));
    this.compare = reviewViewer(source, { masksOf: (photo) => this.#sides(photo) });
    this.compare.keys.b = () => {
      this.compare.element.close();
      viewer.open(this.compare.items, this.compare.place);
    };
    this.compare.panels.append(make("section", {}, keyed("Correct this photo", "B", this.compare.keys.b)));
    this.pages = new Pages("pairs", 12, (change, place) => this.#pair(change, place));
    this.summary = make("p", { className: "note" }, "Comparing the masks…");
    this.command = make("code", { className: "refit" });
    this.where = make("p", { className: "note" });
    this.copy = button("Copy", () => navigator.clipboard.writeText(this.command.textContent).then(() => alerts.passing("The command is copied.")));
    this.element = make(
      "div",
      {},
      make("div", { className: "row learner" }, make("div", {}, this.text, this.progress), this.action),
      make("section", { hidden: !source.earlier }, make("h2", {}, "Before and after"), this.summary, this.pages.element),
      make("section", {}, make("h2", {}, "From the command line"), this.where, make("div", { className: "row command" }, this.command, this.copy)),
    );
    this.pages.controls.hidden = true;
  }

  get running() {
    return this.watch.state.learning.state === "running";
  }

  async start() {
    goTo("learn");
    await this.decisions.settled();
    await this.#send("POST");
  }

  update() {
    const [{ running, progress }, { learning, problem, revision }, { fresh }] = [this, this.watch.state, this.decisions];
    const waiting = fresh ? `${counted(fresh, "decision is", "decisions are")} new to the model.` : "No decision is new to the model.";
    const ending = { done: `Learned in ${duration(learning.seconds)}. `, cancelled: "Cancelled. The run is as it was. ", failed: `Learning failed, and the run is as it was. ${learning.error} ` };
    const idle = problem ? `The fit cannot be repeated. ${problem}` : (ending[learning.state] ?? "") + waiting;
    this.text.textContent = running ? `${progressText(learning)} (${duration(learning.seconds)} so far)` : idle;
    this.text.className = !running && (problem || learning.state === "failed") ? "lost" : "";
    Object.assign(this.action, { textContent: running ? "Cancel" : "Learn again", className: fresh && !running ? "primary" : "" });
    progress.hidden = !running;
    if (learning.done < learning.total) progress.value = learning.done / learning.total;
    else progress.removeAttribute("value");
    if (this.source.earlier) this.#changes ??= this.#showChanges();
    if (!running && this.#commandOf !== revision) this.#showCommand(revision);
    this.command.parentNode.parentNode.hidden = running && this.#commandOf === null;
  }

  async #send(method) {
    await ask("learning", { method });
    await this.watch.poll();
  }

  async #showCommand(revision) {
    this.#commandOf = revision;
    const { command = "", folder, message } = await ask("command").catch((fault) => fault);
    this.command.textContent = command;
    this.command.parentNode.hidden = !command;
    this.where.textContent = command ? `This is the same fit. Your decisions, and the files that it reads, are in ${folder}.` : message;
  }

  async #showChanges() {
    const changes = (await this.source.ask("changes")).map(([photo, share]) => ({ photo, share }));
    this.summary.textContent = changes.length ? `The last learning changed ${count(changes.length)} of ${counted(this.source.names.length, "mask")}. Those that changed most come first.` : "The last learning changed no mask.";
    this.pages.show(changes, "");
  }

  #sides(photo, small) {
    return [["Before", "before"], ["After", "run"]].map(([title, of]) => ({ title, mask: this.source.ownMask(photo, of, small) }));
  }

  #pair({ photo, share }, place) {
    const { source, pages } = this;
    const sides = this.#sides(photo, true).map(({ title, mask }) => make("span", { className: "side" }, thumbnail(source, photo, { mask }), make("span", { className: "label" }, title)));
    const badge = make("span", { className: "badge", title: "Of the pixels that either mask marks" }, `${somePercent(share)} changed`);
    const onclick = async () => pages.reach(await this.compare.open(pages.items, place)).focus();
    return make("button", { type: "button", className: "pair", onclick }, ...sides, make("span", { className: "line" }, pathLine(source.names[photo], "span"), badge));
  }
}
