// Draws curves on a canvas. That happens once for a clip and a zoom; the cursor moves over the result.

import { formatNumber, ticks } from "./axis.js";
import { clearedContext } from "./dom.js";

export const AXIS_WIDTH = 46;
const PADDING = 5;
const STROKES = {
  solid: { width: 1.5, dash: [], alpha: 1 },
  dashed: { width: 1.25, dash: [4, 3], alpha: 0.9 },
  residual: { width: 1, dash: [], alpha: 0.9 },
  other: { width: 3.5, dash: [], alpha: 0.3 },
  other_dashed: { width: 1, dash: [1, 3], alpha: 0.6 },
};
const FADED_ALPHA = 0.16;

/** The lowest and highest value of `curves` in `window`, a little apart even where they are flat. */
export function extent(curves, points, window) {
  const [start, end] = points.between(window.first, window.last);
  let [low, high] = [Infinity, -Infinity];
  for (const curve of curves) {
    for (const value of points.of(curve.index).subarray(start, end)) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  if (low > high) return [-1, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > size * 1e-6 ? 0 : size * 0.1 || 1;
  return [low - margin, high + margin];
}

/** Draws `curves` between the values `limits`. Those that `isHighlighted` rejects fade. `marks` are own ticks. */
export function drawChart(canvas, { curves, limits, marks, isHighlighted, points, window, bands, trim }) {
  const surface = clearedContext(canvas);
  if (!surface) return;
  const { context, width, height } = surface;
  const x = (frame) => AXIS_WIDTH + window.share(frame) * (width - AXIS_WIDTH);
  const y = (value) =>
    height - PADDING - ((value - limits[0]) / (limits[1] - limits[0])) * (height - 2 * PADDING);
  drawGrid(surface, window, marks ?? ticks(...limits, Math.max(height / 26, 2.5)), y);

  context.beginPath();
  context.rect(AXIS_WIDTH, 0, width, height);
  context.clip();
  drawBands(surface, bands, x, 0, height, 0.13);
  const [start, end] = points.between(window.first, window.last);
  const xs = Array.from({ length: end - start }, (_, offset) => x(points.frameOf(start + offset)));
  const ys = (curve) => Array.from(points.of(curve.index).subarray(start, end), y);
  context.lineJoin = "round";
  for (const curve of curves.toSorted((a, b) => isHighlighted(a) - isHighlighted(b))) {
    context.strokeStyle = context.fillStyle = curve.colour;
    const high = curve.style === "low" && curves.find((c) => c.style === "high" && c.label === curve.label);
    if (high && isHighlighted(curve)) shade(context, xs, ys(curve), ys(high));
    if (STROKES[curve.style]) stroke(context, xs, ys(curve), STROKES[curve.style], isHighlighted(curve));
  }
  context.globalAlpha = 1;
  drawTrim(surface, trim, window.frames, x);
}

export function drawBands({ context, colour }, bands, x, top, height, alpha) {
  for (const { frames, severity, chosen } of bands) {
    if (!frames) continue;
    const [left, right] = [x(frames[0] - 0.5), x(frames[1] + 0.5)];
    const least = Math.max(right - left, 3);
    context.globalAlpha = Math.min(alpha * (chosen ? 1.4 : 0.8), 1);
    context.fillStyle = colour(severity);
    context.fillRect((left + right - least) / 2, top, least, height);
  }
  context.globalAlpha = 1;
}

/** Dims the frames that a trim leaves out. */
export function drawTrim({ context, height, colour }, trim, frames, x) {
  if (!trim) return;
  for (const [edge, end] of [
    [trim[0], 0],
    [trim[1], frames - 1],
  ]) {
    if (edge === end) continue;
    context.globalAlpha = 0.66;
    context.fillStyle = colour("bg");
    context.fillRect(x(edge), 0, x(end) - x(edge), height);
    context.globalAlpha = 1;
    context.fillStyle = colour("muted");
    context.fillRect(Math.round(x(edge)) - 0.5, 0, 1, height);
  }
}

function drawGrid({ context, width, height, colour }, window, { step, values }, y) {
  context.textAlign = "right";
  context.textBaseline = "middle";
  for (const value of values) {
    context.fillStyle = colour(value === 0 ? "border" : "hover");
    context.fillRect(AXIS_WIDTH, Math.round(y(value)), width, 1);
    context.fillStyle = colour("muted");
    context.fillText(formatNumber(value, step), AXIS_WIDTH - 6, y(value) + 0.5, AXIS_WIDTH - 7);
  }
  context.fillStyle = colour("surface");
  for (const { share } of window.ticks(width - AXIS_WIDTH)) {
    context.fillRect(Math.round(AXIS_WIDTH + share * (width - AXIS_WIDTH)), 0, 1, height);
  }
}

function stroke(context, xs, ys, { width, dash, alpha }, isHighlighted) {
  context.globalAlpha = isHighlighted ? alpha : alpha * FADED_ALPHA;
  context.lineWidth = width;
  context.setLineDash(dash);
  context.beginPath();
  ys.forEach((y, point) => {
    if (Number.isNaN(y)) return;
    // After a gap, a short line keeps a lone value visible.
    if (!point || Number.isNaN(ys[point - 1])) context.moveTo(xs[point] - 1, y);
    context.lineTo(xs[point], y);
  });
  context.stroke();
}

function shade(context, xs, lows, highs) {
  const known = [...xs.keys()].filter((point) => !Number.isNaN(lows[point] + highs[point]));
  context.globalAlpha = 0.14;
  context.beginPath();
  for (const point of known) context.lineTo(xs[point], lows[point]);
  for (const point of known.reverse()) context.lineTo(xs[point], highs[point]);
  context.fill();
}
