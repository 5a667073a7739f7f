// How a message and a reply look.

import { thumbnails, Tray } from "./attachments.js";
import { bar, copyButton, element, swatch, update } from "./dom.js";
import { count, plural, speed } from "./format.js";
import { Markdown } from "./markdown.js";

export const ENDINGS = { stopped: "Stopped", length: "Cut short by the token limit" };

const action = (text, label, click) =>
  element("button", { type: "button", class: "quiet", "aria-label": label, click }, text);

// On a touch screen there is no Shift, so Enter adds a line.
export function submitOnEnter(event) {
  // Safari has already cleared isComposing for the Enter that ends a composition, but still gives its key code.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  if (matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function messageNode(turn, onEdit) {
  const heading = element("h3", { class: "unseen" }, "You");
  const images = thumbnails(turn.images);
  const text = element("div", { class: "plain", dir: "auto" }, turn.content);
  const edit = action("Edit", "Edit this message", openEditor);
  const node = element("article", { class: "turn user" }, heading, images, text, edit);

  function closeEditor() {
    node.replaceChildren(heading, images, text, edit);
    edit.focus();
  }

  function openEditor() {
    const field = element("textarea", { rows: 4, dir: "auto", "aria-label": "Edited message", keydown: submitOnEnter });
    field.value = turn.content;
    const tray = new Tray(field, turn.images);
    const submit = (event) => {
      event.preventDefault();
      if (field.value.trim() || tray.images.length > 0) onEdit({ ...turn, content: field.value, images: tray.images });
    };
    const keydown = (event) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      closeEditor();
    };
    const cancel = element("button", { type: "button", click: closeEditor }, "Cancel");
    const buttons = element("div", { class: "buttons" }, cancel, element("button", { class: "primary" }, "Send"));
    node.replaceChildren(heading, element("form", { submit, keydown }, tray.node, field, buttons));
    field.focus();
  }

  return node;
}

function prefill({ prompt, reused, computed }) {
  if (prompt === undefined) return "Waiting for the server";
  const done = reused + computed;
  const progress = { role: "progressbar", "aria-label": "Prompt read", "aria-valuemax": prompt, "aria-valuenow": done };
  return [
    `Reading the prompt: ${count(done)} of ${plural(prompt, "token")}`,
    element("div", progress, bar(prompt, { reused, computed })),
  ];
}

function countsOf(counts) {
  if (counts.prompt === undefined) return [];
  const parts = [swatch("reused", `${count(counts.reused)} reused`), swatch("computed", `${count(counts.computed)} computed`)];
  if (counts.generated !== undefined) {
    const rate = counts.generated > 1 && counts.speed ? ` at ${speed(counts.speed)} tokens/s` : "";
    parts.push(element("span", {}, `${count(counts.generated)} generated${rate}`));
  }
  return parts;
}

export class ReplyView {
  #turn;
  #reasoning = new Markdown();
  #content = new Markdown();
  #summary = element("summary");
  #fold = element("details", {}, this.#summary, this.#reasoning.node);
  #prefill = element("div", { class: "prefill" });
  #error = element("p", { class: "error" });
  #counts = element("p", { class: "counts" });
  #actions;

  constructor(turn, onRetry) {
    this.#turn = turn;
    const copy = copyButton("Copy this reply", () => turn.content);
    this.#actions = element("div", {}, copy, action("Retry", "Retry this reply", onRetry));
    this.node = element(
      "article",
      { class: "turn assistant" },
      element("h3", { class: "unseen" }, "Model"),
      [this.#prefill, this.#fold, this.#content.node, this.#error],
      element("div", { class: "footer" }, this.#counts, this.#actions),
    );
  }

  // The reply as it reads, without Markdown's punctuation.
  get spokenText() {
    return this.#content.node.innerText;
  }

  show(isGrowing) {
    const { content, reasoning = "", counts = {}, ending, error } = this.#turn;
    this.node.setAttribute("aria-busy", isGrowing);
    this.#prefill.hidden = !isGrowing || content !== "" || reasoning !== "";
    update(this.#prefill, !this.#prefill.hidden && prefill(counts));
    this.#fold.hidden = reasoning === "";
    update(this.#summary, isGrowing && content === "" ? "Reasoning…" : "Reasoning");
    this.#reasoning.show(reasoning);
    this.#content.show(content);
    this.#error.hidden = !error;
    update(this.#error, error);
    update(this.#counts, countsOf(counts), !isGrowing && ending in ENDINGS && element("span", {}, ENDINGS[ending]));
    this.#actions.hidden = isGrowing;
  }
}
