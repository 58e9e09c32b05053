// A photo that is dropped, pasted or chosen, and its boxes.

import {call, request} from "./api.js";
import {BoxedPicture} from "./boxes.js";
import {byId, chipsOf, html, percent, round, setText} from "./page.js";
import {upright} from "./upright.js";

const MOST_BYTES = 32 * 2 ** 20;

const picture = new BoxedPicture(byId("stage"), "Your photo");
let model = null, latestTry = 0, onResult;

function showResult(result) {
  const figures = {
    Path: result.path,
    Time: `${round(result.cost.ms)} ms`,
    Work: `${round(result.cost.gmacs)} GMAC`,
    Energy: `${round(result.cost.joules, 2)} J`,
    ...("profiled_accuracy" in result && {Accuracy: percent(result.profiled_accuracy)}),
  };
  byId("found").replaceChildren(...(result.detections.length ? chipsOf(result.detections) : ["Nothing found."]));
  byId("photo-cost").replaceChildren(
    ...Object.entries(figures).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
}

// The photo and its boxes change together, and only for the latest try.
async function tryPhoto(file) {
  if (!file) return;
  const thisTry = ++latestTry;
  try {
    if (file.size > MOST_BYTES) throw new Error("A photo may have up to 32 MiB.");
    const query = new URLSearchParams({source: "dashboard", ...(model && {model: model.name})});
    const route = model?.task === "classifier" ? "classify" : "detect";
    const result = await call(`v1/${route}?${query}`, {method: "POST", body: file});
    const shown = file === picture.file ? file : await upright(file);
    if (thisTry !== latestTry) return;
    picture.setFile(file, shown);
    picture.show(file, result);
    showResult(result);
    setText(byId("photo-error"), "");
    onResult(result);
  } catch (error) {
    if (thisTry !== latestTry) return;
    if (file !== picture.file) picture.setFile(null);
    for (const part of [picture.boxes, byId("found"), byId("photo-cost")]) part.replaceChildren();
    setText(byId("photo-error"), error.message);
  }
  byId("invitation").hidden = Boolean(picture.file);
}

export const tryPhotoAgain = () => tryPhoto(picture.file);

export function setPhotoModel(chosen) {
  model = chosen;
}

export function startPhotos(callback) {
  onResult = callback;
  byId("choose").onclick = byId("invitation").onclick = () => byId("file").click();
  byId("sample").onclick = () =>
    request("web/sample.jpg").then(
      async response => tryPhoto(await response.blob()),
      error => setText(byId("photo-error"), error.message),
    );
  byId("file").onchange = ({target}) => {
    tryPhoto(target.files[0]);
    target.value = "";
  };
  document.onpaste = event => tryPhoto(event.clipboardData.files[0]);
  document.ondragover = document.ondragleave = document.ondrop = event => {
    event.preventDefault();
    document.body.classList.toggle("dragging", event.type === "dragover");
    if (event.type === "drop") tryPhoto(event.dataTransfer.files[0]);
  };
}
