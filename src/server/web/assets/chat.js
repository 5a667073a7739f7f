// The conversation: sending, stopping, editing, retrying and undoing.

import { startComposer } from "./composer.js";
import { settings } from "./dialogs.js";
import { announce, byId } from "./dom.js";
import { keepOnly } from "./image_store.js";
import { fillReply, newReply } from "./reply.js";
import { loadTurns, onTurnsSavedElsewhere, saveTurns } from "./store.js";
import { ENDINGS, messageNode, ReplyView } from "./turns.js";

const transcript = byId("transcript");
const message = byId("message");

let turns = [];
let replaced = null; // what Undo brings back
let running = null; // the AbortController of the reply that is arriving

function notify(text) {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text;
  byId("undo").hidden = !replaced;
  if (text) announce(text);
}

async function save() {
  if (!saveTurns(turns)) return notify("The browser could not store the conversation, so a reload will lose it.");
  if (await keepOnly(turns.flatMap((turn) => turn.images))) return;
  notify("The browser could not store an image, so a reload will lose it. The text is stored.");
}

function setRunning(controller) {
  running = controller;
  const hadFocus = document.activeElement === byId(running ? "send" : "stop");
  byId("send").hidden = running !== null;
  byId("stop").hidden = running === null;
  if (hadFocus) byId(running ? "stop" : "send").focus();
}

// Moves the focus to a place that lasts, without raising a phone's keyboard.
function focusChat() {
  (matchMedia("(pointer: coarse)").matches ? transcript : message).focus();
}

function addReplyView(index) {
  const view = new ReplyView(turns[index], () => restartFrom(turns.slice(0, index), "The reply was replaced."));
  byId("turns").append(view.node);
  return view;
}

function addView(turn, index) {
  if (turn.role === "assistant") return addReplyView(index).show(false);
  const onEdit = (edited) => restartFrom([...turns.slice(0, index), edited], "The message was replaced.");
  byId("turns").append(messageNode(turn, onEdit));
}

function show(newTurns) {
  running?.abort();
  setRunning(null);
  let kept = 0;
  while (kept < turns.length && turns[kept] === newTurns[kept]) kept++;
  turns = newTurns;
  for (const node of [...byId("turns").children].slice(kept)) node.remove();
  turns.slice(kept).forEach((turn, offset) => addView(turn, kept + offset));
  transcript.scrollTop = transcript.scrollHeight;
}

// Follows the end of the conversation, unless the reader has scrolled away from it.
function redraw(view, isGrowing) {
  const follows = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 40;
  view.show(isGrowing);
  if (follows) transcript.scrollTop = transcript.scrollHeight;
}

// Calls `draw` soon after it is asked to, yet leaves the browser four fifths of its time however long drawing takes.
function paced(draw) {
  let timer = null;
  let pause = 0;
  const run = () => {
    const start = performance.now();
    timer = null;
    draw();
    pause = Math.max(30, 4 * (performance.now() - start));
  };
  return { request: () => (timer ??= setTimeout(run, pause)), cancel: () => clearTimeout(timer) };
}

async function answer(history) {
  show(history);
  const reply = newReply();
  const controller = new AbortController();
  turns = [...history, reply];
  const view = addReplyView(history.length);
  setRunning(controller);
  save();
  view.show(true);
  transcript.scrollTop = transcript.scrollHeight;

  const drawing = paced(() => redraw(view, true));
  await fillReply(reply, history, settings, controller.signal, drawing.request);
  drawing.cancel();
  redraw(view, false);
  if (running !== controller) return;
  setRunning(null);
  announce(reply.error ?? `${view.spokenText} ${ENDINGS[reply.ending] ?? ""}`);
  save();
}

function restartFrom(history, notice) {
  replaced = turns;
  notify(notice);
  focusChat();
  answer(history);
}

function send(turn) {
  replaced = null;
  notify("");
  announce("Sent");
  answer([...turns, turn]);
}

function undo() {
  show(replaced);
  replaced = null;
  notify("");
  announce("The earlier conversation is back.");
  save();
  focusChat();
}

export function newChat() {
  if (turns.length > 0) {
    replaced = turns;
    show([]);
    notify("The conversation was cleared.");
    save();
  }
  focusChat();
}

export function startChat() {
  show(loadTurns());
  startComposer({ canSend: () => !running, send, notify });
  focusChat();
  byId("stop").addEventListener("click", () => running?.abort());
  byId("undo").addEventListener("click", undo);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !document.querySelector("dialog[open]")) running?.abort();
  });
  // Otherwise the browser would cut the connection, and the reply would be stored as a failure.
  addEventListener("beforeunload", () => running?.abort());
  // A phone may discard a hidden page without any later event.
  document.addEventListener("visibilitychange", () => running && save());
  onTurnsSavedElsewhere(() => running || show(loadTurns()));
}
