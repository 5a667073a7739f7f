// Builds elements. Strings become text nodes, so no text is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);

// An attribute that is a function listens for the event of that name. One that is false or absent is left out.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) node.append(child);
  }
  return node;
}

export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Replaces a node's children only if they differ, so that a selection or a screen reader's place in them survives.
export function update(parent, ...children) {
  const fresh = [...element("div", {}, children).childNodes];
  const old = parent.childNodes;
  if (fresh.length !== old.length || fresh.some((node, index) => !node.isEqualNode(old[index]))) {
    parent.replaceChildren(...fresh);
  }
}

export const swatch = (kind, text) => element("span", { class: `swatch ${kind}` }, text);

// Shares of a whole, as {className: amount}. It is decoration: the numbers belong in text beside it.
export function bar(whole, shares) {
  const parts = Object.entries(shares).map(([kind, amount]) => {
    const part = element("span", { class: kind });
    part.style.width = `${whole > 0 ? (100 * amount) / whole : 0}%`;
    return part;
  });
  return element("div", { class: "bar", "aria-hidden": "true" }, parts);
}

export function announce(text) {
  byId("announcer").replaceChildren(text);
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that comes over plain HTTP from another machine has no Clipboard API.
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (!copied) throw new Error("the browser refused to copy");
}

export function copyButton(label, getText) {
  const button = element("button", { type: "button", class: "quiet", "aria-label": label }, "Copy");
  button.addEventListener("click", async () => {
    button.textContent = await copy(getText()).then(() => "Copied", () => "Could not copy");
    announce(button.textContent);
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  return button;
}
