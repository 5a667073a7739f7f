// The live view: polls /status and shows it.

import { getStatus, RefusedError } from "./api.js";
import { chart } from "./chart.js";
import { allowImages } from "./composer.js";
import { bar, byId, element, swatch, update } from "./dom.js";
import { bytes, count, compact, plural, speed } from "./format.js";

const POLL_MILLISECONDS = 1000;
const LISTED_REQUESTS = 20;
// The speed of fewer tokens says more about fixed costs than about depth.
const FEWEST_CHARTED_TOKENS = 8;
const STATES = {
  queued: "queued",
  prefill: "reading",
  decode: "writing",
  stop: "done",
  length: "at limit",
  cancelled: "stopped",
  error: "failed",
};

const soft = (text) => element("p", { class: "soft" }, text);

function totals({ engine, totals: { reused, computed, generated } }) {
  const tiles = {
    Running: count(engine.running),
    Waiting: count(engine.waiting),
    Reused: reused + computed > 0 ? `${Math.floor((100 * reused) / (reused + computed))}%` : "–",
    Generated: compact(generated),
  };
  return Object.entries(tiles).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}

// Each point stands at the middle of the tokens whose speed it gives.
function charts(requests) {
  const decode = requests
    .filter((request) => request.decode_rate && request.generated >= FEWEST_CHARTED_TOKENS)
    .map((request) => ({ depth: request.depth - request.generated / 2, speed: request.decode_rate }));
  const prefill = requests
    .filter((request) => request.prefill_rate && request.computed >= FEWEST_CHARTED_TOKENS)
    .map((request) => ({ depth: request.reused + request.computed / 2, speed: request.prefill_rate }));
  return [chart("Decode", "generated", decode), chart("Prefill", "computed", prefill)];
}

function cache({ used_bytes: used, cached_bytes: kept, cache_budget: budget, evictions }) {
  const working = used - kept;
  return [
    bar(budget + working, { reused: kept, computed: working }),
    element(
      "p",
      { class: "key" },
      swatch("reused", `${bytes(kept)} kept of ${bytes(budget)}`),
      swatch("computed", `${bytes(working)} in use`),
      element("span", { class: "soft" }, plural(evictions, "eviction")),
    ),
  ];
}

function miss(last) {
  if (!last) return soft("None so far");
  const counts = `${count(last.reused)} of ${plural(last.prompt_tokens, "prompt token")} reused`;
  return [element("p", {}, last.explanation), soft(`${counts} · request ${last.id}`)];
}

function requestRow(request) {
  const { route, id, state, reused, computed, generated, decode_rate: rate } = request;
  const cells = [STATES[state] ?? state, count(reused), count(computed), count(generated), rate ? speed(rate) : "–"];
  return element(
    "tr",
    {},
    element("th", { scope: "row", title: id }, route.replace(/^\/(v1\/)?|(?<=chat)\/completions$/g, ""), bar(request.prompt_tokens, { reused, computed })),
    cells.map((text) => element("td", {}, text)),
  );
}

function requestTable(requests) {
  if (requests.length === 0) return soft("None so far");
  const titles = ["Route", "State", "Reused", "Computed", "Output", "Tokens/s"];
  return element(
    "table",
    { "aria-label": "Requests, newest first" },
    element("thead", {}, element("tr", {}, titles.map((title) => element("th", { scope: "col" }, title)))),
    element("tbody", {}, requests.map(requestRow)),
  );
}

function show(status) {
  allowImages(status.vision);
  document.title = `${status.model} · benthic`;
  update(byId("model"), `${status.model} · ${count(status.context)} tokens of context`);
  update(byId("totals"), totals(status));
  update(byId("charts"), charts([...status.running, ...status.recent]));
  update(byId("cache"), cache(status.cache));
  update(byId("miss"), miss(status.last_miss));
  update(byId("requests"), requestTable([...status.running, ...status.recent.slice(0, LISTED_REQUESTS)]));
}

function showConnection(text, hasFailed = false) {
  update(byId("connection"), text);
  byId("connection").classList.toggle("failed", hasFailed);
}

let isPaused = false;
// Once the question for the key is dismissed, it comes back only with a message.
let mayAskForKey = true;

async function refresh() {
  try {
    const status = await getStatus({ mayAskForKey });
    if (isPaused) return;
    show(status);
    showConnection("");
  } catch (error) {
    if (error.status === 401) mayAskForKey = false;
    showConnection(error instanceof RefusedError ? error.message : "The server does not answer", true);
  }
}

export async function startLive() {
  byId("pause").addEventListener("click", () => {
    isPaused = !isPaused;
    byId("pause").textContent = isPaused ? "Resume" : "Pause";
    showConnection(isPaused ? "Paused" : "");
  });
  for (;;) {
    if (!isPaused && !document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}
