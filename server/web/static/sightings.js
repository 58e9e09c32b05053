// The latest objects seen. A source that goes on seeing the same labels keeps its one line.

import {byId, chipsOf, html} from "./page.js";

const MOST_LINES = 5;

const latest = new Map();
let hasNews = false;

export function noteSighting(result) {
  if (!result.detections.length) return;
  const labels = [...new Set(result.detections.map(found => found.label))].sort();
  const key = JSON.stringify([result.source, labels]);
  if (latest.get(key)?.id === result.id) return;
  latest.delete(key);
  latest.set(key, result);
  if (latest.size > MOST_LINES) latest.delete(latest.keys().next().value);
  hasNews = true;
}

function lineOf({received_at, source, detections}) {
  const when = new Date(received_at), isToday = when.toDateString() === new Date().toDateString();
  const time = html("time", {datetime: received_at}, isToday ? when.toLocaleTimeString() : when.toLocaleString());
  return html("li", {}, time, html("strong", {}, source), html("span", {class: "chips"}, ...chipsOf(detections)));
}

export function showSightings() {
  if (hasNews) byId("sightings").replaceChildren(...[...latest.values()].reverse().map(lineOf));
  byId("no-sightings").hidden = latest.size > 0;
  hasNews = false;
}
