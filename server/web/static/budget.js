// Sliders for the node's budget. The far right of each leaves its field unset.

import {call} from "./api.js";
import {logTicks} from "./axes.js";
import {byId, html, percent, round, setText} from "./page.js";

// A drag sends where it rests, and not each stop on its way.
const REST_MS = 120;
const FINE_STEPS = [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];

const extent = (paths, field) => [Math.min, Math.max].map(pick => pick(...paths.map(path => path[field] ?? NaN)));

const FIELDS = {
  target_accuracy: {
    name: "Target accuracy",
    unset: "the best",
    format: percent,
    stops({paths}) {
      const [least, most] = extent(paths, "accuracy").map(accuracy => Math.floor(accuracy * 100));
      return Array.from({length: most - least + 1}, (_, i) => (least + i) / 100);
    },
  },
  max_gmacs_per_frame: {
    name: "Work per frame",
    unset: "no limit",
    format: value => `${value} GMAC`,
    stops: ({paths}) => logTicks(...extent(paths, "gmacs").map(gmacs => gmacs * 1.1), FINE_STEPS),
  },
  max_watts: {
    name: "Power",
    unset: "no limit",
    format: value => `${value} W`,
    stops(_, {energy, threads}) {
      const busy = logTicks(energy.watts_per_core / 10, energy.watts_per_core * threads, FINE_STEPS);
      return busy.map(watts => round(watts + energy.idle_watts));
    },
  },
  max_latency_ms: {
    name: "Deadline",
    unset: "default",
    format: value => `${value} ms`,
    stops: () => logTicks(10, 400, FINE_STEPS),
  },
};

class Slider {
  stops = [];
  moves = 0; // That the node has yet to answer. Its old budget must not pull the thumb back meanwhile.

  constructor(field, onChange) {
    Object.assign(this, {field, onChange, kind: FIELDS[field]});
    this.input = html("input", {id: field, type: "range", disabled: ""});
    this.output = html("output", {for: field, "aria-hidden": "true"});
    this.row = html("div", {class: "slider"}, html("label", {for: field}, this.kind.name), this.output, this.input);
    this.input.oninput = () => this.move(this.stops[this.input.valueAsNumber] ?? null);
    byId("budget").append(this.row);
  }

  say(value) {
    const words = value === null ? this.kind.unset : this.kind.format(value);
    setText(this.output, words);
    this.input.setAttribute("aria-valuetext", words);
    this.row.classList.toggle("set", value !== null);
  }

  show(value, z, status) {
    if (this.moves) return;
    this.stops = this.kind.stops(z, status);
    this.input.disabled = !this.stops.length;
    this.input.max = this.stops.length;
    const stop = this.stops.findIndex(candidate => candidate >= value);
    this.input.value = value === null ? this.stops.length : stop < 0 ? this.stops.length - 1 : stop;
    this.say(value);
  }

  // Changes go one at a time, so the last to be made is the last to arrive.
  move(value) {
    const thisMove = ++this.moves;
    this.say(value);
    setTimeout(() => {
      this.sending = Promise.resolve(this.sending).then(() => thisMove === this.moves && this.send(value, thisMove));
    }, REST_MS);
  }

  async send(value, thisMove) {
    const body = JSON.stringify({[this.field]: value});
    const error = await call("v1/budget", {method: "PATCH", body}).then(() => null, refusal => refusal);
    setText(byId("budget-error"), error?.message ?? "");
    if (thisMove === this.moves) this.moves = 0;
    this.onChange(!error);
  }
}

let sliders = [];

// `onChange` is told whether the node took the change.
export function startBudget(onChange) {
  sliders = Object.keys(FIELDS).map(field => new Slider(field, onChange));
}

export function showBudget(budget, z, status) {
  for (const slider of sliders) slider.show(budget[slider.field] ?? null, z, status);
}
