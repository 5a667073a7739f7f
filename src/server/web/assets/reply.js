// Gets one reply from the server.

import { RefusedError, streamChat } from "./api.js";
import { dataUriOf } from "./attachments.js";

// It counts as stopped until it ends, which is the truth if the page is closed before then.
export const newReply = () => ({ role: "assistant", content: "", images: [], reasoning: "", counts: {}, ending: "stopped" });

// The images go before the text.
async function contentOf({ content, images }) {
  if (images.length === 0) return content;
  const uris = (await Promise.all(images.map(dataUriOf))).filter(Boolean);
  return [...uris.map((url) => ({ type: "image_url", image_url: { url } })), { type: "text", text: content }];
}

async function requestBody(turns, { system, temperature, maxTokens, reasoning }) {
  // Reasoning goes back too: a template that keeps it then gives the tokens which the cache holds.
  const messageOf = async (turn) => ({
    role: turn.role,
    content: await contentOf(turn),
    reasoning_content: turn.reasoning || undefined,
  });
  const messages = await Promise.all(turns.map(messageOf));
  if (system) messages.unshift({ role: "system", content: system });
  return {
    messages,
    temperature: temperature === "" ? undefined : Number(temperature),
    max_completion_tokens: maxTokens === "" ? undefined : Number(maxTokens),
    reasoning_effort: reasoning || undefined,
  };
}

function absorb(reply, { choices, prompt_progress: progress, usage, timings }) {
  const { delta, finish_reason: finish } = choices?.[0] ?? {};
  reply.content += delta?.content ?? "";
  reply.reasoning += delta?.reasoning_content ?? delta?.reasoning ?? "";
  if (finish) reply.ending = finish === "length" ? "length" : undefined;
  if (progress) {
    reply.counts = { prompt: progress.total, reused: progress.cache, computed: progress.processed - progress.cache };
  }
  if (usage) {
    const reused = usage.prompt_tokens_details.cached_tokens;
    const prompt = usage.prompt_tokens;
    Object.assign(reply.counts, { prompt, reused, computed: prompt - reused, generated: usage.completion_tokens });
  }
  if (timings) reply.counts.speed = timings.predicted_per_second;
}

// Fills `reply` with the answer to `turns`, and calls onChange as it grows. A failure becomes reply.error.
export async function fillReply(reply, turns, settings, signal, onChange) {
  try {
    for await (const chunk of streamChat(await requestBody(turns, settings), signal)) {
      absorb(reply, chunk);
      onChange();
    }
  } catch (error) {
    if (signal.aborted) return;
    reply.ending = undefined;
    reply.error = error instanceof RefusedError ? error.message : `No answer from the server (${error.message}).`;
  }
}
