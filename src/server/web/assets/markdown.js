// Shows Markdown. marked only cuts the text into tokens; the nodes are built here, from a fixed set of elements.

import { copyButton, element } from "./dom.js";

const SAFE_SCHEMES = new Set(["http:", "https:", "mailto:"]);
const ENTITIES = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" }));
// In characters. Emphasis takes quadratic time to match, and a model that loops can write any amount of it.
const LONGEST_STYLED_PARAGRAPH = 4000;

// Time and memory grow with the square of the depth, and a great one exhausts the stack.
const DEEPEST_NESTING = 64;

const verbatim = (text) => ({ type: "verbatim", raw: text });

// Without marked, or when the nesting is too deep, the text is shown as it is.
function tokenize(text) {
  if (!globalThis.marked) return [verbatim(text)];
  const lexer = new marked.Lexer({ gfm: true, breaks: true, mangle: false });
  let depth = 0;
  const bounded = (method) => (...parameters) => {
    if (++depth > DEEPEST_NESTING) throw new RangeError("the Markdown is nested too deeply");
    const result = method.apply(lexer, parameters);
    depth--;
    return result;
  };
  lexer.blockTokens = bounded(lexer.blockTokens);
  const inlineTokens = bounded(lexer.inlineTokens);
  lexer.inlineTokens = (source, tokens = []) => {
    if (source.length <= LONGEST_STYLED_PARAGRAPH) return inlineTokens(source, tokens);
    tokens.push(verbatim(source));
    return tokens;
  };
  try {
    return lexer.lex(text).filter((token) => token.type !== "space" && token.type !== "def");
  } catch {
    return [verbatim(text)];
  }
}

function decodeEntities(text) {
  return text.replace(/&(?:#(\d{1,7})|#x([\da-f]{1,6})|([a-z]+));/gi, (whole, decimal, hex, name) => {
    if (name) return ENTITIES.get(name) ?? whole;
    const code = decimal ? Number(decimal) : parseInt(hex, 16);
    return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : whole;
  });
}

// Anything but an absolute address with a safe scheme stays as the text that the model wrote.
function link(token, children) {
  let url;
  try {
    url = new URL(decodeEntities(token.href));
  } catch {
    return token.raw;
  }
  if (!SAFE_SCHEMES.has(url.protocol)) return token.raw;
  return element("a", { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" }, children);
}

function codeSpan({ raw }) {
  const fence = raw.match(/^`+/)[0].length;
  return element("code", {}, raw.slice(fence, -fence).replace(/^ (.*) $/s, "$1"));
}

function codeBlock({ lang, text }) {
  return element(
    "div",
    { class: "code" },
    element("div", {}, element("span", {}, lang ?? ""), copyButton("Copy code", () => text)),
    element("pre", { class: "scrolls", tabindex: 0 }, element("code", {}, text)),
  );
}

function list({ ordered, start, items }) {
  const box = ({ checked }) => element("input", { type: "checkbox", disabled: true, checked, "aria-label": "Done" });
  const rows = items.map((item) => element("li", {}, item.task && box(item), inside(item)));
  return element(ordered ? "ol" : "ul", { start: ordered && start }, rows);
}

function table({ header, rows, align }) {
  const cell = (tag) => (content, column) => {
    const node = element(tag, {}, inside(content));
    node.style.textAlign = align[column] ?? "";
    return node;
  };
  const head = element("thead", {}, element("tr", {}, header.map(cell("th"))));
  const body = element("tbody", {}, rows.map((row) => element("tr", {}, row.map(cell("td")))));
  return element("div", { class: "scrolls", tabindex: 0 }, element("table", {}, head, body));
}

const inside = (token) => token.tokens.map(build);
const wrap = (tag) => (token) => element(tag, {}, inside(token));
const asWritten = (token) => element("span", { class: "plain" }, token.raw);

// Text is taken from `raw`, because some versions of marked escape `text` for HTML and others do not.
const BUILDERS = {
  blockquote: wrap("blockquote"),
  br: () => element("br"),
  checkbox: () => null,
  code: codeBlock,
  codespan: codeSpan,
  def: () => null,
  del: wrap("del"),
  em: wrap("em"),
  escape: (token) => token.raw.slice(1),
  // The page's own headings take the first three levels.
  heading: (token) => element(`h${Math.min(token.depth + 3, 6)}`, {}, inside(token)),
  hr: () => element("hr"),
  html: (token) => (/^<br ?\/?>$/i.test(token.raw) ? element("br") : asWritten(token)),
  // Fetching an image would tell its host whatever the model put in the address.
  image: (token) => link(token, `Image: ${decodeEntities(token.text) || token.href}`),
  link: (token) => link(token, inside(token)),
  list,
  paragraph: wrap("p"),
  space: () => null,
  strong: wrap("strong"),
  table,
  text: (token) => (token.tokens ? inside(token) : decodeEntities(token.raw)),
};

function build(token) {
  return (BUILDERS[token.type] ?? asWritten)(token);
}

function buildBlock(token) {
  const block = build(token);
  if (block instanceof HTMLElement && block.tagName !== "SPAN") return block;
  return element("p", { class: "plain" }, token.raw.trimEnd());
}

// Text that grows. Blocks that have not changed keep their nodes, and so a selection or the focus in them.
export class Markdown {
  node = element("div", { class: "markdown", dir: "auto" });
  #text = "";
  #blocks = [];

  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    const tokens = tokenize(text);
    // The source alone does not identify a block: a later line may define a link that it refers to.
    const blocks = tokens.map((token) => JSON.stringify(token));
    let kept = 0;
    while (kept < blocks.length && blocks[kept] === this.#blocks[kept]) kept++;
    while (this.node.children.length > kept) this.node.lastChild.remove();
    for (const token of tokens.slice(kept)) this.node.append(buildBlock(token));
    this.#blocks = blocks;
  }
}
