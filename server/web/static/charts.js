// The last minute of latency, power and drops.

import {areaUnder, gridLine, limitLine, line, scale, ticks} from "./axes.js";
import {byId, round, setText, svg} from "./page.js";

const SPAN_MS = 60000, LEFT = 32, TOP = 12;
// No line is drawn across a time in which the page heard nothing.
const LONGEST_STEP_MS = 4000;

class Chart {
  samples = [];

  constructor(id, unit) {
    this.unit = unit;
    this.figure = byId(id).querySelector("strong");
    this.picture = byId(id).querySelector("svg");
  }

  add(sample, limit) {
    const now = performance.now();
    this.samples = this.samples.filter(old => old.at > now - SPAN_MS);
    if (sample) this.samples.push({at: now, ...sample});
    setText(this.figure, this.samples.length ? `${round(this.samples.at(-1).main)} ${this.unit}` : "–");
    this.draw(now, limit);
  }

  runs() {
    const runs = [];
    for (const [i, sample] of this.samples.entries()) {
      if (i === 0 || sample.at - this.samples[i - 1].at > LONGEST_STEP_MS) runs.push([]);
      runs.at(-1).push(sample);
    }
    return runs;
  }

  draw(now, limit) {
    const right = this.picture.clientWidth - 4, bottom = this.picture.clientHeight - 4;
    const most = Math.max(0, ...this.samples.flatMap(sample => [sample.main, sample.second ?? 0]));
    // A limit that is far off would flatten the line.
    const showsLimit = limit <= most * 3;
    const levels = ticks(0, Math.max(most, showsLimit ? limit : 0, 1), 3);
    const x = scale(now - SPAN_MS, now, LEFT, right), y = scale(0, levels.at(-1), bottom, TOP);
    this.picture.replaceChildren(...levels.flatMap(level => gridLine(LEFT, right, y(level), `${level}`)));
    for (const run of this.runs()) {
      const pointsOf = series => run.map(sample => [x(sample.at), y(sample[series])]);
      const points = pointsOf("main"), [cx, cy] = points.at(-1);
      if ("second" in run[0]) this.picture.append(line(pointsOf("second"), "second"));
      this.picture.append(areaUnder(points, bottom, "main"), line(points, "main"), svg("circle", {class: "main", cx, cy, r: 2.5}));
    }
    if (showsLimit) this.picture.append(...limitLine(LEFT, right, y(limit), `limit ${limit} ${this.unit}`));
  }
}

const latency = new Chart("latency", "ms"), power = new Chart("power", "W"), drops = new Chart("drops", "frames/s");
let latencies = [];

export function countLatency({cost}) {
  latencies.push(cost.ms + (cost.queue_ms ?? 0));
}

export function advanceCharts({usage, energy}, budget) {
  const sorted = latencies.sort((a, b) => a - b);
  latencies = [];
  latency.add(sorted.length ? {main: sorted[sorted.length >> 1], second: sorted.at(-1)} : null, budget.max_latency_ms);
  power.add({main: Math.round(usage.watts * 100) / 100}, budget.max_watts);
  drops.add({main: usage.dropped_per_second, second: usage.answered_per_second});
  setText(byId("energy-source"), energy.source === "estimated" ? "Estimated from CPU time" : `Read from ${energy.source}`);
}
