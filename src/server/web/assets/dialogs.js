// The two dialogs: the settings, and the question for the API key.

import { byId } from "./dom.js";
import { loadSettings, saveSettings } from "./store.js";

// Resolves to the form's values, or to null if it is dismissed.
function ask(dialog, values) {
  const form = dialog.querySelector("form");
  for (const [name, value] of Object.entries(values)) {
    if (form.elements[name]) form.elements[name].value = value;
  }
  let answer = null;
  form.elements.cancel.onclick = () => dialog.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    answer = Object.fromEntries(new FormData(form));
    dialog.close();
  };
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(answer), { once: true }));
}

export let settings = loadSettings();

export async function editSettings() {
  const answer = await ask(byId("settings"), settings);
  if (!answer) return;
  settings = answer;
  saveSettings(settings);
}

let question = null;

// Resolves to a key or to undefined. Requests that are refused together share one question.
export function askForKey(wasWrong) {
  if (!question) {
    byId("key-reason").textContent = wasWrong
      ? "The server did not accept that key."
      : "This server wants a key. It is kept until this tab closes.";
    question = ask(byId("key"), { key: "" }).then((answer) => {
      question = null;
      return answer?.key.trim();
    });
  }
  return question;
}
