// What survives a reload. A browser may refuse to store anything, and the page then works without.

const SETTINGS = { system: "", temperature: "", maxTokens: "", reasoning: "" };

// The names hold the version of their contents.
const TURNS_NAME = "benthic.turns.1";
const SETTINGS_NAME = "benthic.settings.1";

function read(area, name) {
  try {
    return JSON.parse(window[area].getItem(name));
  } catch {
    return null;
  }
}

function write(area, name, value) {
  try {
    window[area].setItem(name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// A turn is {role, content, images}. A reply also has `reasoning`, `counts` and, unless it ended by itself, `ending` or `error`.
export function loadTurns() {
  const turns = read("localStorage", TURNS_NAME);
  const isTurn = (turn) => ["user", "assistant"].includes(turn?.role) && typeof turn.content === "string";
  const isImage = (image) => typeof image?.id === "string" && typeof image.name === "string";
  const only = (list, test) => (Array.isArray(list) ? list.filter(test) : []);
  return only(turns, isTurn).map((turn) => ({ ...turn, images: only(turn.images, isImage) }));
}

export const saveTurns = (turns) => write("localStorage", TURNS_NAME, turns);

export function onTurnsSavedElsewhere(listener) {
  addEventListener("storage", (event) => event.key === TURNS_NAME && listener());
}

export const loadSettings = () => ({ ...SETTINGS, ...read("localStorage", SETTINGS_NAME) });
export const saveSettings = (settings) => write("localStorage", SETTINGS_NAME, settings);

// These last only as long as the tab.
export const loadKey = () => read("sessionStorage", "benthic.key.1") ?? "";
export const saveKey = (key) => write("sessionStorage", "benthic.key.1", key);
export const loadDraft = () => read("sessionStorage", "benthic.draft.1") ?? "";
export const saveDraft = (text) => write("sessionStorage", "benthic.draft.1", text);
