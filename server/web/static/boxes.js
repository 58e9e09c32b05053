// A picture with a result's boxes over it. It fits itself to its screen.

import {html, inColourOf} from "./page.js";

function boxOf(found, {width, height}) {
  const {x_min, y_min, x_max, y_max} = found.box;
  const box = html("div", {class: "box"}, html("span", {}, `${found.label} ${Math.round(found.score * 100)}%`));
  Object.assign(box.style, {
    left: `${(100 * x_min) / width}%`,
    top: `${(100 * y_min) / height}%`,
    width: `${(100 * (x_max - x_min)) / width}%`,
    height: `${(100 * (y_max - y_min)) / height}%`,
  });
  return inColourOf(found, box);
}

export class BoxedPicture {
  file = null;

  constructor(screen, description) {
    this.image = html("img", {alt: description});
    this.boxes = html("div", {"aria-hidden": "true"});
    this.frame = html("div", {class: "picture", hidden: ""}, this.image, this.boxes);
    screen.append(this.frame);
  }

  // With no file, it is empty. `shown` stands in for a file that the browser would draw wrongly.
  setFile(file, shown = file) {
    if (file === this.file) return;
    this.file = file;
    URL.revokeObjectURL(this.image.src);
    if (file) this.image.src = URL.createObjectURL(shown);
    this.frame.hidden = !file;
    this.boxes.replaceChildren();
  }

  // The best goes on top, so that a classifier's labels do not hide it.
  show(file, result) {
    this.setFile(file);
    this.frame.style.setProperty("--aspect", result.width / result.height);
    this.boxes.replaceChildren(...result.detections.map(found => boxOf(found, result)).reverse());
  }
}
