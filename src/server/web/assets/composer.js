// The box in which a message is written, with its images.

import { Tray } from "./attachments.js";
import { byId } from "./dom.js";
import { loadDraft, saveDraft } from "./store.js";
import { submitOnEnter } from "./turns.js";

const message = byId("message");
const tray = new Tray(message);

// For a model that sees.
export function allowImages(isAllowed) {
  byId("attach").hidden = !isAllowed;
}

function fit() {
  message.style.height = "auto";
  if (message.value) message.style.height = `${message.scrollHeight}px`;
}

function take() {
  const turn = { role: "user", content: message.value, images: tray.take() };
  message.value = "";
  fit();
  saveDraft("");
  return turn;
}

function listenForFiles(notify) {
  const attach = async (files) => {
    if (byId("attach").hidden) return notify("This model reads only text.");
    const refused = await tray.attach([...files]);
    if (refused.length > 0) notify(`Not an image that this browser can read: ${refused.join(", ")}`);
  };
  const picker = byId("files");
  byId("attach").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    attach(picker.files);
    picker.value = ""; // so that the same file can be chosen again
  });
  // Text that comes with a picture of itself, as a spreadsheet's does, is pasted too.
  message.addEventListener("paste", ({ clipboardData: { files, types } }) => {
    if (files.length > 0 && !(byId("attach").hidden && types.includes("text/plain"))) attach(files);
  });
  // Otherwise the browser would leave the page for the file.
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    attach(event.dataTransfer.files);
  });
}

// Calls send(turn) for each message that is submitted while canSend(), and notify(text) about a file that is refused.
export function startComposer({ canSend, send, notify }) {
  byId("composer").before(tray.node);
  message.value = loadDraft();
  fit();
  message.addEventListener("keydown", submitOnEnter);
  message.addEventListener("input", () => {
    fit();
    saveDraft(message.value);
  });
  byId("composer").addEventListener("submit", async (event) => {
    event.preventDefault();
    await tray.ready;
    if (canSend() && (message.value.trim() || tray.images.length > 0)) send(take());
  });
  listenForFiles(notify);
}
