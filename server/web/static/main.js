// Keeps the page up to date while it is in view: it polls the node's state, and follows its results.

import {call, follow, hasKey} from "./api.js";
import {showBudget, startBudget} from "./budget.js";
import {showCameras} from "./cameras.js";
import {advanceCharts, countLatency} from "./charts.js";
import {askForKey} from "./key.js";
import {byId, html, setText} from "./page.js";
import {setPhotoModel, startPhotos, tryPhotoAgain} from "./photo.js";
import {markAnswer, showTradeoffs} from "./plot.js";
import {noteSighting, showSightings} from "./sightings.js";

const PERIOD_MS = 1000;

let status = null, feed = null, isLockedOut = false, latestAsk = 0;

function showLink(words) {
  setText(byId("link"), words);
  byId("link").classList.toggle("good", words === "Live");
}

function showList(element, texts, make) {
  if (element.textContent !== texts.join("")) element.replaceChildren(...texts.map(make));
}

function showStatus() {
  const {node, version, isa, threads, notes, results} = status;
  document.title = `${node} · Offramp`;
  setText(byId("node"), node);
  setText(byId("facts"), `${threads} ${threads === 1 ? "core" : "cores"} · ${isa} · version ${version}`);
  setText(byId("stored"), `${(results.last_id - results.first_id + 1).toLocaleString()} in the log`);
  showList(byId("notes"), notes, note => html("li", {}, note));
}

function showModels(models) {
  const menu = byId("model"), names = models.map(model => model.name);
  const chosen = names.includes(menu.value) ? menu.value : status.model;
  showList(menu, names, name => html("option", {}, name));
  menu.value = chosen;
  menu.hidden = models.length < 2;
  setPhotoModel(models.find(model => model.name === chosen));
}

// Of answers that cross on their way, only the latest is shown.
async function refreshBudget() {
  const thisAsk = ++latestAsk, query = new URLSearchParams({model: byId("model").value});
  const [budget, z] = await Promise.all([call("v1/budget"), call(`v1/tradeoffs?${query}`)]);
  if (thisAsk === latestAsk) {
    showTradeoffs(z, budget);
    showBudget(budget, z, status);
  }
  return budget;
}

async function followResults(signal) {
  const {results, next} = await call("v1/results?with_objects=true&last=50", {signal});
  results.forEach(noteSighting);
  await follow(`v1/events?after=${next}`, signal, result => {
    noteSighting(result);
    countLatency(result);
    markAnswer(result);
  });
}

async function refresh() {
  const [{models}, {streams}, latest] = await Promise.all(["models", "streams", "status"].map(name => call(`v1/${name}`)));
  status = latest;
  showStatus();
  showModels(models);
  showCameras(streams, status.results.storing);
  advanceCharts(status, await refreshBudget());
  showSightings();
  if (!feed && !document.hidden) {
    feed = new AbortController();
    // However it ends, the next refresh starts another or says what is wrong.
    followResults(feed.signal).catch(() => {}).finally(() => (feed = null));
  }
  showLink("Live");
}

function showFailure(error) {
  // A node that lost power never closes its end, and the feed would stay silent after it is back.
  feed?.abort();
  isLockedOut = error.status === 401 || error.status === 403;
  showLink(error.status === 401 ? "Needs a key" : error.status === 403 ? "May not read" : "Not answering");
  if (error.status === 401) askForKey(hasKey() ? error.message : "");
  if (error.status === 403) showList(byId("notes"), [error.message], note => html("li", {}, note));
  if (!("status" in error)) reportError(error);
}

async function afterChange(isAccepted) {
  await refreshBudget().catch(showFailure);
  if (isAccepted) tryPhotoAgain();
}

startPhotos(markAnswer);
startBudget(afterChange);
byId("model").onchange = () => refresh().then(tryPhotoAgain, showFailure);
byId("key-dialog").addEventListener("close", () => (isLockedOut &&= !hasKey()));
document.onvisibilitychange = () => document.hidden && feed?.abort();

for (;;) {
  if (!document.hidden && !isLockedOut) await refresh().catch(showFailure);
  await new Promise(resume => setTimeout(resume, PERIOD_MS));
}
