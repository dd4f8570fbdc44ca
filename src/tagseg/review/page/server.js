// Talking to the server, whose API `routes.py` describes, and the run as a source for the components.

const [POLL_MS, PATIENCE_MS] = [700, 15_000];

// With a `status` of 0, no answer came.
class Fault extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function ask(path, { body, ...options } = {}) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response, text;
  try {
    response = await fetch(`api/${path}`, { ...sent, ...options });
    text = await response.text();
  } catch {
    throw new Fault("The server does not answer.", 0);
  }
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Fault("The server failed. Its terminal has the details.", response.status);
  if (!response.ok) throw new Fault(JSON.parse(text).error, response.status);
  return JSON.parse(text);
}

function showOutage({ message, status }) {
  const advice = "What was saved is on your disk. If it has stopped, start tagseg review again and open the address that it prints.";
  alerts.show("outage", "bad outage", make("div", {}, make("b", {}, message), " ", status ? "" : advice));
}

addEventListener("unhandledrejection", (event) => {
  const { reason } = event;
  if (reason instanceof Fault) event.preventDefault();
  if (reason.status === 0) showOutage(reason);
  else alerts.dismissible("fault", "bad", reason.message);
});

// `state` is that of `api/state`. Fires "change" when any of it has changed.
class Watch extends EventTarget {
  constructor(state) {
    super();
    this.state = state;
  }

  async start() {
    for (;;) {
      await new Promise((done) => setTimeout(done, POLL_MS));
      await this.poll();
    }
  }

  async poll() {
    try {
      const [before, now] = [this.state, await ask("state", { signal: AbortSignal.timeout(PATIENCE_MS) })];
      alerts.clear("outage");
      const changed = this.lost || JSON.stringify(now) !== JSON.stringify(before);
      Object.assign(this, { state: now, lost: false });
      if (changed) this.dispatchEvent(new Event("change"));
    } catch (fault) {
      showOutage(fault);
      this.lost = true;
      this.dispatchEvent(new Event("change"));
    }
  }
}

// Besides what `source.js` describes, it has the overview's and the columns' other fields, and:
//
//   ask(path, options)          Asks about this run
//   ownMask(photo, of, small)   The URL of the `run`'s mask with no decision, or of that from `before` learning
//   versionOf(photo), fresh     SavedDecisions keeps these, so that `mask` is the one with the decisions
//   choices                     By number, all that were open since the page loaded. Teaching keeps it.
async function loadSource(run) {
  const own = (path, options) => ask(`${run}/${path}`, options);
  const [overview, columns, fixes] = await Promise.all([own("overview"), own("photos"), own("fixes")]);
  const url = (photo, what, small, query) => `api/${run}/photos/${photo}/${what}?${new URLSearchParams({ ...query, ...(small && { side: THUMBNAIL_SIDE }) })}`;
  const source = {
    ...overview,
    ...columns,
    run,
    fixes,
    lazy: true,
    choices: new Map(),
    ask: own,
    thumbnail: (photo) => url(photo, "picture", true),
    picture: (photo) => url(photo, "picture"),
    size: (photo) => own(`photos/${photo}/size`).catch(() => {}),
    ownMask: (photo, of, small) => url(photo, "mask", small, { of }),
    mask(photo, small) {
      const [version, { fresh }] = [source.versionOf(photo), source];
      return !small && fresh?.photos[photo]?.version === version ? fresh.mask : url(photo, "mask", small, { version });
    },
    absence: (photo) => own(`photos/${photo}/picture`).catch((fault) => (fault.status === 200 ? "The browser cannot show this photo." : fault.message)),
  };
  return source;
}
