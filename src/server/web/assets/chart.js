// A scatter chart of speed against depth.

import { element, shape } from "./dom.js";
import { compact, count, speed } from "./format.js";

const WIDTH = 220;
const HEIGHT = 132;
const PLOT = { left: 32, right: WIDTH - 14, top: 8, bottom: HEIGHT - 32 };

// At most five round numbers, from zero to `largest` or beyond.
function ticks(largest) {
  const power = 10 ** Math.floor(Math.log10(largest / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => 4 * size >= largest);
  return Array.from({ length: Math.ceil(largest / step) + 1 }, (_, index) => index * step);
}

const describe = (point) => `${speed(point.speed)} tokens/s at depth ${count(point.depth)}`;

function summary(points) {
  const sorted = [...points].sort((a, b) => a.depth - b.depth);
  return points.length === 1 ? describe(sorted[0]) : `from ${describe(sorted[0])} to ${describe(sorted.at(-1))}`;
}

function plot(title, points) {
  const depths = ticks(Math.max(100, ...points.map((point) => point.depth)));
  const speeds = ticks(Math.max(1, ...points.map((point) => point.speed)));
  const x = (depth) => PLOT.left + ((PLOT.right - PLOT.left) * depth) / depths.at(-1);
  const y = (rate) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * rate) / speeds.at(-1);
  const label = (left, top, anchor, text) => shape("text", { x: left, y: top, "text-anchor": anchor }, text);
  const dot = (point) =>
    shape("circle", { cx: x(point.depth), cy: y(point.speed), r: 3 }, shape("title", {}, describe(point)));
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}: ${summary(points)}` },
    speeds.map((rate) => shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(rate), y2: y(rate) })),
    speeds.map((rate) => label(PLOT.left - 6, y(rate) + 3.5, "end", compact(rate))),
    depths.map((depth) => label(x(depth), PLOT.bottom + 14, "middle", compact(depth))),
    label((PLOT.left + PLOT.right) / 2, HEIGHT - 4, "middle", "depth in tokens"),
    points.map(dot),
  );
}

// Points are {depth, speed}.
export function chart(title, kind, points) {
  return element(
    "figure",
    { class: `chart ${kind}` },
    element("figcaption", {}, title, element("span", {}, " tokens/s")),
    points.length > 0 ? plot(title, points) : element("p", {}, "Nothing measured yet"),
  );
}
