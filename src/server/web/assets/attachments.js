// Images in the chat: attaching them, their thumbnails, and the form in which they are sent.

import { announce, element } from "./dom.js";
import { blobOf, newImage } from "./image_store.js";

const SERVERS_TYPES = new Set(["image/jpeg", "image/png", "image/webp"]);
const THUMBNAIL_PIXELS = 256;

function canvasOf(bitmap, scale) {
  const side = (pixels) => Math.max(1, Math.round(pixels * scale));
  const canvas = element("canvas", { width: side(bitmap.width), height: side(bitmap.height) });
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas;
}

// Throws if the browser cannot decode the file. A format that the server lacks becomes PNG.
async function imageFrom(file) {
  const bitmap = await createImageBitmap(file);
  try {
    const blob = SERVERS_TYPES.has(file.type) ? file : await new Promise((done) => canvasOf(bitmap, 1).toBlob(done));
    return await newImage(file.name, blob);
  } finally {
    bitmap.close();
  }
}

// Resolves to null if the browser has not kept the image.
export async function dataUriOf(image) {
  const blob = await blobOf(image);
  if (!blob) return null;
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

// A canvas needs no address, so the page's policy can go on refusing data: and blob: ones.
async function picture(image) {
  try {
    const bitmap = await createImageBitmap(await blobOf(image));
    const canvas = canvasOf(bitmap, Math.min(1, THUMBNAIL_PIXELS / Math.max(bitmap.width, bitmap.height)));
    bitmap.close();
    return Object.assign(canvas, { role: "img", ariaLabel: image.name, title: image.name });
  } catch {
    return element("span", { class: "lost" }, `${image.name} was not stored, so the model does not see it`);
  }
}

function thumbnail(image, ...controls) {
  const node = element("li", {}, controls);
  picture(image).then((shown) => node.prepend(shown));
  return node;
}

export const thumbnails = (images) =>
  element("ul", { class: "thumbnails", "aria-label": "Images" }, images.map((image) => thumbnail(image)));

// The images of a message that is being written in `field`.
export class Tray {
  node = thumbnails([]);
  images = [];
  ready = Promise.resolve(); // once every file that was offered has been read
  #field;

  constructor(field, images = []) {
    this.#field = field;
    for (const image of images) this.#add(image);
  }

  // Resolves to the names of the files that are not images.
  attach(files) {
    const refused = [];
    for (const file of files) {
      const add = (image) => {
        this.#add(image);
        announce(`${image.name} is attached`);
      };
      this.ready = this.ready.then(() => imageFrom(file)).then(add, () => refused.push(file.name));
    }
    return this.ready.then(() => refused);
  }

  take() {
    this.node.replaceChildren();
    return this.images.splice(0);
  }

  #add(image) {
    const click = () => {
      this.images.splice(this.images.indexOf(image), 1);
      node.remove();
      this.#field.focus();
    };
    const node = thumbnail(image, element("button", { type: "button", "aria-label": `Remove ${image.name}`, click }, "×"));
    this.images.push(image);
    this.node.append(node);
  }
}
