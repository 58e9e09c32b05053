// What the plots share.

import {round, svg} from "./page.js";

export const scale = (low, high, from, to) => value => from + ((value - low) / (high - low)) * (to - from);

// Round numbers that span a range in about so many steps.
export function ticks(low, high, steps) {
  const rough = (high - low || Math.abs(high) || 1) / steps, unit = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * unit >= rough * 0.999) * unit;
  const first = Math.floor(low / step), last = Math.max(Math.ceil(high / step), first + 1);
  return Array.from({length: last - first + 1}, (_, i) => round((first + i) * step, 6));
}

// 1, 2, 5, 10 and so on, within a range.
export function logTicks(low, high, factors = [1, 2, 5]) {
  const values = [];
  for (let unit = 10 ** Math.floor(Math.log10(low)); unit <= high; unit *= 10)
    values.push(...factors.map(factor => round(factor * unit)));
  return values.filter(value => value >= low && value <= high);
}

export const gridLine = (left, right, y, label) => [
  svg("line", {class: "grid", x1: left, x2: right, y1: y, y2: y}),
  svg("text", {x: left - 6, y: y + 4, "text-anchor": "end"}, label),
];

export const limitLine = (left, right, y, label) => [
  svg("line", {class: "limit", x1: left, x2: right, y1: y, y2: y}),
  svg("text", {class: "limit", x: left + 4, y: y - 5}, label),
];

export const line = (points, kind) => svg("polyline", {class: kind, points: points.join(" ")});

export const areaUnder = (points, bottom, kind) =>
  svg("polygon", {class: `area ${kind}`, points: [[points[0][0], bottom], ...points, [points.at(-1)[0], bottom]].join(" ")});
