// Requests to the server. Addresses are relative, so the page also works under a proxy's prefix.

import { askForKey } from "./dialogs.js";
import { loadKey, saveKey } from "./store.js";

let key = loadKey();

export class RefusedError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, { mayAskForKey = true, ...options }) {
  for (;;) {
    const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
    const response = await fetch(path, { ...options, headers, cache: "no-store" });
    if (response.ok) return response;
    const body = await response.json().catch(() => null);
    const another = response.status === 401 && mayAskForKey && (await askForKey(key !== ""));
    if (!another) {
      throw new RefusedError(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
    }
    key = another;
    saveKey(key);
  }
}

export async function getStatus({ mayAskForKey }) {
  return (await request("status", { mayAskForKey })).json();
}

// Yields the chunks of a streamed chat completion.
export async function* streamChat(body, signal) {
  const response = await request("v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...body, stream: true, stream_options: { include_usage: true }, return_progress: true }),
    signal,
  });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const data = line.slice("data:".length).trim();
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new RefusedError(response.status, chunk.error.message);
      yield chunk;
    }
  }
  throw new Error("the stream ended early");
}
