// Building the page. Text goes in only as text nodes, and the page's policy forbids any other way.

export const byId = id => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaving the same text alone keeps a selection, and keeps a screen reader quiet.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const round = (value, digits = 3) => Number(value.toPrecision(digits));
export const percent = share => `${round(share * 100)}%`;

// The colours that the node draws boxes in.
const COLOURS = ["#ff6961", "#ffb43c", "#f0e646", "#82dc5a", "#46dcbe", "#64beff", "#b4a0ff", "#ff8cd2"];

export function inColourOf(detection, element) {
  element.style.setProperty("--colour", COLOURS[detection.class_id % COLOURS.length]);
  return element;
}

// One for each label, with its count.
export function chipsOf(detections) {
  const labels = new Set(detections.map(found => found.label));
  return [...labels].map(label => {
    const alike = detections.filter(found => found.label === label);
    return inColourOf(alike[0], html("span", {class: "chip"}, alike.length > 1 ? `${label} ×${alike.length}` : label));
  });
}
