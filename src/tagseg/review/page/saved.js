// Decisions on the server. The page shows one only once the server has saved it, and says so if it has not.
//
//   lines         The decisions that stand, oldest first. Fires "listed" when they have changed.
//   outcome(n)    What a photo's decisions come to
//   saving        How many requests wait for their answer. Fires "saving" when that changes.

const NO_OUTCOME = { tags: {}, clicks: [], mark: null, version: "" };
const KEPT_STEPS = 200;

class SavedDecisions extends Decisions {
  // This tab's own, so that Undo never takes back another's. A step is {ids: [first, last]}, or {again: requests}.
  #steps = remembered("steps") ?? [];
  #outcomes = {};
  #revision = -1; // Of the outcomes. The lines may be older.
  #listed; // The last listing, with the outcomes of all so far.
  #listing = null;
  #queue = Promise.resolve();
  lines = [];
  saving = 0;

  constructor(source, listing) {
    super(source);
    source.versionOf = (photo) => this.outcome(photo).version;
    source.standing = (photo) => this.#standing(this.outcome(photo));
    addEventListener("beforeunload", (event) => this.saving && event.preventDefault());
    this.#take(listing);
  }

  get undoable() {
    return this.#steps.length > 0;
  }

  // Those that the model has not learned from, and those that it has but were undone.
  get fresh() {
    return this.lines.filter((line) => line.new).length + this.#listed.withdrawn;
  }

  linesAbout(photo) {
    return this.lines.filter((line) => line.photo === photo || line.copies.includes(photo));
  }

  outcome(photo) {
    return this.#outcomes[photo] ?? NO_OUTCOME;
  }

  // Resolves once every request so far has its answer.
  settled() {
    return this.#queue;
  }

  // Catches up with this revision, and with this tab's own decisions.
  async sync(revision = 0) {
    while (this.#listed.revision < Math.max(revision, this.#revision)) {
      if (!(await (this.#listing ??= this.#list().finally(() => (this.#listing = null))))) return;
    }
  }

  // Saves requests of the API as one step. Resolves to whether that worked.
  save(requests) {
    return this.#inTurn(describeRequests(this.source, requests), () => this.#save(requests));
  }

  withdraw(lines) {
    const ids = lines.map((line) => line.id);
    return this.#inTurn(`Undoing: ${describeLines(this.source, lines)}`, () => this.#post("undo", ids));
  }

  decide(changes) {
    const asked = ({ photo, tag, present }) => ({ kind: "tag", photo, tag, present });
    if (changes[0]?.present !== null) return this.save(changes.map(asked));
    const [{ photo, tag }, { source }] = [changes[0], this];
    const [name, was] = [source.classes[tag].name, this.get(photo, tag)];
    // A click implies its tag, so only a new decision can overrule it.
    if (this.outcome(photo).clicks.some((click) => source.labels[click.label] === name)) {
      if (!source.tags[photo].includes(tag)) return this.save([asked({ photo, tag, present: false })]);
      return alerts.passing(`A click confirms ${name} here. Undo the click to take that back.`);
    }
    return this.#inTurn(`Taking back the tag ${name} of ${source.names[photo]}`, async () => {
      await this.sync();
      const own = this.linesAbout(photo).filter((line) => line.kind === "tag" && line.tag === name);
      await this.#post("undo", own.map((line) => line.id));
      this.#keep([...this.#steps, { again: [asked({ photo, tag, present: was })], run: source.run }]);
    });
  }

  async undo() {
    let changes = [];
    await this.#inTurn("Undoing the last step", async () => {
      await this.sync();
      const [step, earlier, { source }] = [this.#steps.at(-1), this.#steps.slice(0, -1), this];
      if (!step) return;
      if (step.again) return this.#save((changes = step.again), earlier);
      const lines = this.#linesOf(step);
      await this.#post("undo", lines.map((line) => line.id));
      this.#keep(earlier);
      alerts.passing(`Undone: ${describeLines(source, lines)}`);
      changes = lines.map(({ photo, tag }) => ({ photo, tag: source.classes.findIndex(({ name }) => name === tag) }));
    });
    return changes;
  }

  #inTurn(what, work) {
    const count = (by) => {
      this.saving += by;
      this.dispatchEvent(new Event("saving"));
    };
    const failed = (fault) => {
      alerts.unsaved(`${what}. ${fault.message}`);
      return false;
    };
    count(1);
    return (this.#queue = this.#queue.then(work).then(() => true, failed).finally(() => count(-1)));
  }

  async #save(requests, steps) {
    if (!requests.length) return;
    const { ids } = await this.#post("decisions", requests);
    this.#keep([...(steps ?? this.#steps), { ids: [ids[0], ids.at(-1)] }]);
  }

  async #post(path, body) {
    const effect = await this.source.ask(path, { body });
    if (effect.mask) this.source.fresh = effect;
    if (effect.revision > this.#revision) this.#show(effect.revision, { ...this.#outcomes, ...effect.photos });
    this.sync();
    return effect;
  }

  // Reads only what is new, unless a photo was lost or found, or the file was edited. Resolves to whether any was.
  async #list() {
    const before = this.#listed;
    const news = await this.source.ask(`decisions?since=${before.revision}`);
    if (news.revision <= before.revision) return false;
    const undone = new Set(news.undone);
    const decisions = this.lines.filter(({ id }) => !undone.has(id)).concat(news.decisions);
    const whole = decisions.length === news.standing && JSON.stringify(news.unusable) === JSON.stringify(before.unusable);
    this.#take(whole ? { ...news, decisions, photos: { ...before.photos, ...news.photos } } : await this.source.ask("decisions"));
    return true;
  }

  #take(listing) {
    const { revision, decisions, photos } = listing;
    [this.#listed, this.lines] = [listing, decisions];
    if (revision >= this.#revision) this.#show(revision, photos);
    // A photo's number holds for one run only.
    this.#keep(this.#steps.filter((step) => (step.again ? step.run === this.source.run : step.ids[1] > revision || this.#linesOf(step).length)));
    this.dispatchEvent(new Event("listed"));
  }

  #show(revision, outcomes) {
    [this.#revision, this.#outcomes] = [revision, outcomes];
    const tagsOf = ([photo, { tags }]) => Object.entries(tags).map(([tag, present]) => ({ photo: Number(photo), tag: Number(tag), present }));
    this.replace(Object.entries(outcomes).flatMap(tagsOf));
  }

  #keep(steps) {
    const could = this.undoable;
    remember("steps", (this.#steps = steps.slice(-KEPT_STEPS)));
    if (could !== this.undoable) this.apply([]);
  }

  #linesOf({ ids: [first, last] }) {
    return this.lines.filter(({ id }) => id >= first && id <= last);
  }

  #standing({ mark, clicks }) {
    return mark ? `marked ${mark.right ? "right" : "wrong"}` : clicks.length ? counted(clicks.length, "click") : "";
  }
}
