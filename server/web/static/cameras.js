// Each camera's state and latest frame.

import {call, request} from "./api.js";
import {BoxedPicture} from "./boxes.js";
import {byId, html, round, setText} from "./page.js";

// Each frame costs the node a JPEG, so only those in view are fetched.
function isInView(element) {
  const {top, bottom} = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// An image's own request cannot send a key. Boxes are sharper when the page draws them, but it can only look
// up a result that was stored.
async function fetchFrame(stream, isStoring) {
  const response = await request(`v1/streams/${encodeURIComponent(stream.name)}/frame?size=640&boxes=${!isStoring}`);
  const id = Number(response.headers.get("Offramp-Result-Id")), file = await response.blob();
  const stored = isStoring && (await call(`v1/results?after=${id - 1}&limit=1`)).results.find(result => result.id === id);
  return [file, stored || {width: stream.width, height: stream.height, detections: []}];
}

class Camera {
  constructor(name) {
    const screen = html("div", {class: "screen"});
    this.picture = new BoxedPicture(screen, `The latest frame of ${name}, with its boxes`);
    this.state = html("span", {class: "badge"});
    this.detail = html("p");
    const heading = html("div", {class: "heading"}, html("strong", {}, name), this.state);
    this.figure = html("figure", {}, screen, html("figcaption", {}, heading, this.detail));
  }

  show(stream, isStoring) {
    const isPlaying = stream.state === "playing";
    const rates = `${round(stream.answered_per_second, 2)} of ${round(stream.camera_fps, 2)} frames/s`;
    setText(this.state, stream.state);
    setText(this.detail, stream.error ?? (stream.width ? `${stream.width}×${stream.height} · ${rates}` : ""));
    this.detail.className = stream.error ? "error" : "quiet";
    this.state.classList.toggle("good", isPlaying);
    this.figure.classList.toggle("stale", !isPlaying);
    if (stream.last_result_id !== this.shownId && !this.isFetching && isInView(this.figure)) this.renew(stream, isStoring);
  }

  // A frame that cannot be had leaves the last one in place.
  async renew(stream, isStoring) {
    this.isFetching = true;
    const frame = await fetchFrame(stream, isStoring).catch(() => null);
    this.isFetching = false;
    if (!frame || !this.figure.isConnected) return;
    this.picture.show(...frame);
    this.shownId = stream.last_result_id;
  }

  remove() {
    this.picture.setFile(null);
    this.figure.remove();
  }
}

const cameras = new Map();

export function showCameras(streams, isStoring) {
  for (const [name, camera] of cameras) {
    if (streams.some(stream => stream.name === name)) continue;
    camera.remove();
    cameras.delete(name);
  }
  for (const stream of streams) {
    if (!cameras.has(stream.name)) {
      cameras.set(stream.name, new Camera(stream.name));
      byId("cameras").append(cameras.get(stream.name).figure);
    }
    cameras.get(stream.name).show(stream, isStoring);
  }
  byId("no-cameras").hidden = streams.length > 0;
}

const example = new URL("v1/streams/drive", location.href);
setText(byId("camera-command"), `curl -X PUT -d '{"url": "rtsp://camera.example/stream"}' ${example}`);
