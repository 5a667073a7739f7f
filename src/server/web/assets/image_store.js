// The files of attached images. A turn holds only {id, name}. The bytes are in IndexedDB, which has far more room than
// local storage, and where they cannot crowd out the conversation's text.

// The name holds the version of the contents.
const DATABASE = "benthic.images.1";
const FILES = "files";

const files = new WeakMap(); // {type, bytes} of each image that this tab has attached or read
let database = null;

const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function openFiles(mode) {
  if (!database) {
    const request = indexedDB.open(DATABASE);
    request.onupgradeneeded = () => request.result.createObjectStore(FILES);
    database = resultOf(request);
  }
  return (await database).transaction(FILES, mode).objectStore(FILES);
}

export async function newImage(name, blob) {
  const image = { id: crypto.getRandomValues(new Uint32Array(3)).join("-"), name };
  files.set(image, { type: blob.type, bytes: await blob.arrayBuffer() });
  return image;
}

// Resolves to null if the browser has not kept the image.
export async function blobOf(image) {
  try {
    if (!files.get(image)) files.set(image, await resultOf((await openFiles("readonly")).get(image.id)));
  } catch {
    return null;
  }
  const file = files.get(image);
  return file ? new Blob([file.bytes], { type: file.type }) : null;
}

// Calls edit(store, the ids in it) in one transaction, and resolves once that is committed.
async function change(edit) {
  const store = await openFiles("readwrite");
  edit(store, await resultOf(store.getAllKeys()));
  await new Promise((resolve, reject) => {
    store.transaction.oncomplete = resolve;
    store.transaction.onabort = () => reject(store.transaction.error);
  });
}

// Stores these images and deletes all others. Resolves to false if one could not be stored.
export async function keepOnly(images) {
  const wanted = new Set(images.map((image) => image.id));
  const deleteOthers = (store, ids) => ids.filter((id) => !wanted.has(id)).forEach((id) => store.delete(id));
  const add = (image) => (store, ids) => ids.includes(image.id) || store.put(files.get(image), image.id);
  // A transaction each, so that one which finds no room undoes no other.
  const edits = [deleteOthers, ...images.filter((image) => files.get(image)).map(add)];
  const [, ...added] = await Promise.allSettled(edits.map(change));
  return added.every(({ status }) => status === "fulfilled");
}
