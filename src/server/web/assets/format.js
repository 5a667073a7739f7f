// Numbers as the page shows them.

export const count = (number) => Math.round(number).toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const speed = (perSecond) => (perSecond < 100 ? perSecond.toFixed(1) : count(perSecond));

export const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

export function bytes(number) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(number, 1)) / 10), units.length - 1);
  const scaled = number / 1024 ** power;
  return `${power > 0 && scaled < 10 ? scaled.toFixed(1) : count(scaled)} ${units[power]}`;
}
