// A node obeys EXIF's orientation in every format, but browsers ignore it in WebP and in some PNG files.

const ORIENTATION_TAG = 0x112;
const ascii = (view, at) => String.fromCharCode(...new Uint8Array(view.buffer, at, 4));

// Where the EXIF chunk's name and body start. PNG has a chunk's length before its name, and WebP after.
function findExif(view) {
  const isPng = ascii(view, 0) === "\x89PNG";
  if (!isPng && ascii(view, 8) !== "WEBP") return null;
  for (let at = isPng ? 8 : 12; at + 8 <= view.byteLength; ) {
    const name = isPng ? at + 4 : at, length = view.getUint32(isPng ? at : at + 4, !isPng);
    if (ascii(view, name).toUpperCase() === "EXIF") return {name, body: at + 8};
    at += 8 + length + (isPng ? 4 : length % 2);
  }
  return null;
}

function orientationAt(view, start) {
  if (ascii(view, start) === "Exif") start += 6;
  const isLittle = ascii(view, start)[0] === "I", directory = start + view.getUint32(start + 4, isLittle);
  for (let i = 0, entry = directory + 2; i < view.getUint16(directory, isLittle); i++, entry += 12)
    if (view.getUint16(entry, isLittle) === ORIENTATION_TAG) return view.getUint16(entry + 8, isLittle);
  return 1;
}

async function redrawn(view, orientation) {
  const stored = await createImageBitmap(new Blob([view])), swaps = orientation >= 5;
  const [width, height] = swaps ? [stored.height, stored.width] : [stored.width, stored.height];
  const right = orientation % 4 >= 2 ? -1 : 1, down = [3, 0].includes(orientation % 4) ? -1 : 1;
  const canvas = new OffscreenCanvas(width, height), pen = canvas.getContext("2d");
  const turn = swaps ? [0, down, right, 0] : [right, 0, 0, down];
  pen.setTransform(...turn, right < 0 ? width : 0, down < 0 ? height : 0);
  pen.drawImage(stored, 0, 0);
  return canvas.convertToBlob();
}

// A file that every browser shows as the node saw it.
export async function upright(file) {
  const view = new DataView(await file.arrayBuffer());
  try {
    const exif = findExif(view), orientation = exif ? orientationAt(view, exif.body) : 1;
    if (orientation < 2 || orientation > 8) return file;
    view.setUint8(exif.name + 1, "z".charCodeAt()); // Under another name, no browser turns it a second time.
    return await redrawn(view, orientation);
  } catch {
    return file; // A node passes over damaged EXIF too.
  }
}
