// Asking for a key.

import {call, setKey} from "./api.js";
import {byId, setText} from "./page.js";

const dialog = byId("key-dialog"), field = byId("key");

export function askForKey(why = "") {
  setText(byId("key-error"), why);
  if (!dialog.open) dialog.showModal();
}

async function tryKey(key) {
  // A header cannot hold anything else, so the node would never get to say that it is wrong.
  if (!/^[\x21-\x7e]+$/.test(key)) throw new Error("A key has only ASCII letters, digits and signs.");
  setKey(key);
  // A key that may not read is still a key.
  await call("v1/status").catch(error => error.status === 403 || Promise.reject(error));
}

byId("key-form").onsubmit = async event => {
  event.preventDefault();
  try {
    await tryKey(field.value.trim());
    dialog.close();
  } catch (error) {
    setKey("");
    askForKey(error.message);
  }
};

byId("key-forget").onclick = () => {
  setKey("");
  location.reload();
};

byId("key-open").onclick = () => askForKey();
byId("key-close").onclick = () => dialog.close();
dialog.onclose = () => (field.value = "");
