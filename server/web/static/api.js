// The node's HTTP API. URLs are relative, so the page also works under a proxy's prefix.

const KEY_ITEM = "offramp-key";
const TIMEOUT_MS = 30000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => Boolean(sessionStorage.getItem(KEY_ITEM));
export const setKey = key => sessionStorage.setItem(KEY_ITEM, key);

export async function request(path, options = {}) {
  const headers = hasKey() ? {Authorization: `Bearer ${sessionStorage.getItem(KEY_ITEM)}`} : {};
  const response = await fetch(path, {cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS), headers, ...options})
    .catch(() => Promise.reject(new Refusal(0, "The node does not answer.")));
  if (response.ok) return response;
  // A proxy's error is not JSON.
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error?.message ?? `The reply was ${response.status}.`);
}

export const call = async (path, options) => (await request(path, options)).json();

// EventSource cannot send a key, so this reads the stream itself. It returns when the stream ends.
export async function follow(path, signal, onResult) {
  const reader = (await request(path, {signal})).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = "", piece; !(piece = await reader.read()).done;) {
    const events = (unread + piece.value).split("\n\n");
    unread = events.pop();
    for (const lines of events.map(event => event.split("\n"))) {
      const data = lines.find(line => line.startsWith("data: "));
      if (data && !lines.includes("event: gap")) onResult(JSON.parse(data.slice("data: ".length)));
    }
  }
}
