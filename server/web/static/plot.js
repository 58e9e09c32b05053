// Z as a plot of accuracy against cost, with the current path marked.

import {areaUnder, gridLine, limitLine, line, logTicks, scale, ticks} from "./axes.js";
import {byId, html, percent, round, svg} from "./page.js";

const COSTS = {
  ms: {unit: "ms", ceiling: "max_latency_ms"},
  gmacs: {unit: "GMAC", ceiling: "max_gmacs_per_frame"},
  joules: {unit: "J", ceiling: "max_joules_per_frame"},
};
const REASONS = {
  best: "nothing holds it back",
  overload: "to keep up with the frames",
  cut_short: "cut short by a deadline",
  boost: "boosted",
  path: "pinned",
};
const LEFT = 40, TOP = 14, BELOW = 22;

const plot = byId("plot"), scene = svg("g");
const mark = svg("g", {id: "mark"}, svg("circle", {class: "glow", r: 17}), svg("circle", {class: "ring", r: 9}));
plot.append(scene, mark);

let z = null, budget = {}, answer = null, marked = null, places = new Map(), drawn = "";

const isProfiled = () => z.paths.every(path => "accuracy" in path);
const exitKind = exit => `exit exit${exit}`;

function describe(path) {
  const parts = [isProfiled() && `${percent(path.accuracy)} accuracy`, path.ms && `${round(path.ms, 2)}\u00a0ms`];
  return [...parts, `${round(path.gmacs, 2)}\u00a0GMAC`].filter(Boolean).join(" · ");
}

// It glides to another path, but keeps up with its own when that one's time changes.
function placeMark(id) {
  const transform = `translate(${places.get(id).join("px, ")}px)`;
  if (transform === marked?.transform) return;
  mark.classList.toggle("gliding", marked !== null && marked.id !== id);
  mark.style.transform = transform;
  marked = {id, transform};
}

// The latest answer says where the node is. Until there is one under this budget, Z says where it would be.
function moveMark() {
  const {path: id, reason} = answer ?? {path: z.planned_path, reason: z.planned_reason};
  const path = z.paths.find(row => row.id === id);
  mark.toggleAttribute("hidden", !places.has(id));
  if (places.has(id)) placeMark(id);
  const why = REASONS[reason] ?? `set by ${reason}`;
  const words = path ? [html("strong", {}, id), ` ${describe(path)} · ${why}`] : ["No path fits the budget."];
  if (byId("current").textContent !== html("p", {}, ...words).textContent) byId("current").replaceChildren(...words);
}

function drawAxes(paths, cost, heightOf) {
  const right = plot.clientWidth - 4, bottom = plot.clientHeight - BELOW;
  const costs = paths.map(path => path[cost]), heights = paths.map(heightOf);
  const low = Math.min(...costs) / 1.2, high = Math.max(...costs) * 1.2;
  const levels = ticks(Math.min(...heights), Math.max(...heights), 6);
  const across = scale(Math.log(low), Math.log(high), LEFT, right), x = value => across(Math.log(value));
  const y = scale(levels[0], levels.at(-1), bottom, TOP);
  const {unit, ceiling} = COSTS[cost], most = budget[ceiling], target = budget.target_accuracy;
  const steps = logTicks(low, high, high / low > 100 ? [1] : high / low > 5 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7]);
  scene.replaceChildren(
    ...levels.flatMap(level => gridLine(LEFT, right, y(level), isProfiled() ? percent(level) : `${level}`)),
    ...steps.map(step => svg("text", {x: x(step), y: bottom + 17, "text-anchor": "middle"}, `${step} ${unit}`)),
  );
  if (isProfiled() && target >= levels[0]) scene.append(...limitLine(LEFT, right, y(target), `target ${percent(target)}`));
  if (most >= low && most <= high) scene.append(svg("line", {class: "limit", x1: x(most), x2: x(most), y1: TOP, y2: bottom}));
  places = new Map(paths.map(path => [path.id, [x(path[cost]), y(heightOf(path))]]));
  return bottom;
}

function drawPaths() {
  const cost = byId("cost").value, heightOf = path => (isProfiled() ? path.accuracy : path.size);
  const paths = z.paths.filter(path => path[cost] > 0).sort((a, b) => a[cost] - b[cost] || heightOf(b) - heightOf(a));
  if (!paths.length) return;
  const bottom = drawAxes(paths, cost, heightOf), placesOf = some => some.map(path => places.get(path.id));
  const unbeaten = paths.filter((path, i) => paths.slice(0, i).every(cheaper => heightOf(cheaper) < heightOf(path)));
  const familyOf = path => `${path.exit} ${path.precision}`, plain = paths.filter(path => !path.stages.length);
  for (const family of new Set(plain.map(familyOf))) {
    const members = plain.filter(path => familyOf(path) === family).sort((a, b) => a.size - b.size);
    scene.append(line(placesOf(members), exitKind(members[0].exit)));
  }
  scene.append(areaUnder(placesOf(unbeaten), bottom, "frontier"), line(placesOf(unbeaten), "frontier"));
  for (const path of paths) {
    const [cx, cy] = places.get(path.id), kind = `${exitKind(path.exit)} ${unbeaten.includes(path) ? "best" : ""}`;
    scene.append(svg("circle", {class: kind, cx, cy, r: 4, "data-id": path.id}, svg("title", {}, `${path.id}: ${describe(path)}`)));
  }
}

function drawKey() {
  const exits = [...new Set(z.paths.map(path => path.exit))].sort((a, b) => a - b);
  const measure = isProfiled() ? `${z.metric}, on ${z.data}` : "Not profiled, so the height is the input's size in pixels";
  byId("exits").replaceChildren(...exits.map(exit => html("span", {class: exitKind(exit)}, `Exit ${exit}`)), measure);
  const cellsOf = path => [
    path.id,
    isProfiled() ? percent(path.accuracy) : "–",
    ...[path.ms, path.gmacs, path.joules].map(value => (value ? round(value) : "–")),
  ];
  byId("paths").replaceChildren(...z.paths.map(path => html("tr", {}, ...cellsOf(path).map(cell => html("td", {}, cell)))));
}

// Drawing again would close a tooltip, so it waits for a change.
function draw() {
  if (!z) return;
  const wanted = JSON.stringify([z.paths, budget, byId("cost").value, plot.clientWidth]);
  if (wanted !== drawn) {
    drawn = wanted;
    drawPaths();
    drawKey();
  }
  moveMark();
}

export function showTradeoffs(tradeoffs, nodeBudget) {
  if (z && (z.model !== tradeoffs.model || JSON.stringify(budget) !== JSON.stringify(nodeBudget))) answer = null;
  [z, budget] = [tradeoffs, nodeBudget];
  draw();
}

export function markAnswer(result) {
  if (result.model !== z?.model || (result.path === answer?.path && result.reason === answer.reason)) return;
  answer = result;
  moveMark();
}

byId("cost").onchange = draw;
new ResizeObserver(draw).observe(plot.parentElement);
