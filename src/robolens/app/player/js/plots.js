// The plots, one to a group of joints, each with a legend that gives the values at the cursor.

import { formatNumber } from "./axis.js";
import { drawChart, extent } from "./chart.js";
import { h, icon, setText } from "./dom.js";

const READ_STYLES = ["solid", "dashed", "other"];
const ROW_HEIGHT = 16;
const LABEL_CHARACTERS = 17;
const HEADER_HEIGHT = 24;
const WIDTHS = { name: 132, value: 55 };

export class Plots {
  constructor(player) {
    this.player = player;
    this.element = h("div.plots");
    this.folds = new Map(); // what the user has folded or opened, by title, which outlasts the clip
    this.plots = [];
    this.hovered = null;
  }

  setPlots(described) {
    let index = 0;
    const top = this.element.scrollTop;
    this.plots = described.map((plot) => {
      const curves = plot.curves.map((curve) => ({ ...curve, index: index++ }));
      return this.build({ ...plot, curves, folded: this.folds.get(plot.title) ?? plot.folded });
    });
    this.hovered = null;
    this.element.replaceChildren(...this.plots.map((plot) => plot.element));
    this.element.scrollTop = top;
  }

  /** The height at which no plot is out of sight. */
  get minHeight() {
    return this.plots.reduce((sum, plot) => sum + HEADER_HEIGHT + (plot.folded ? 0 : plot.height), 0);
  }

  get legendWidth() {
    return WIDTHS.name + WIDTHS.value * Math.max(2, ...this.plots.map((plot) => plot.columns));
  }

  /** Opens and scrolls to the plot of the highlighted joint. */
  scrollToHighlighted() {
    const plot = this.plots.find((each) => this.highlightedIn(each));
    if (!plot) return;
    this.fold(plot, false);
    const { offsetTop, offsetHeight } = plot.element;
    const lowest = offsetTop + offsetHeight - this.element.clientHeight;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop, lowest), offsetTop);
  }

  draw() {
    for (const plot of this.plots) this.drawOne(plot);
    this.showValues();
  }

  showValues() {
    const { curves, frame } = this.player;
    for (const plot of this.plots.filter((each) => !each.folded)) {
      for (const { cell, index } of plot.readings) {
        setText(cell, formatNumber(curves.value(index, frame), plot.resolution));
      }
    }
  }

  highlightedIn(plot) {
    const { front } = this.player;
    const here = front && (front.plot ?? plot.title) === plot.title;
    return here && plot.curves.some((curve) => curve.label === front.joint) ? front.joint : null;
  }

  fold(plot, folded) {
    plot.folded = folded;
    plot.element.classList.toggle("folded", folded);
    plot.toggle.setAttribute("aria-expanded", !folded);
  }

  drawOne(plot) {
    if (plot.folded) return;
    const { window, clipInfo } = this.player;
    const points = this.player.curves.covering(window.first, window.last);
    const front = this.highlightedIn(plot);
    const lit = this.hovered?.plot === plot ? this.hovered.label : front;
    const limitsOf = (curves) => {
      const leading = curves.filter((curve) => curve.label === front);
      return extent(leading.length ? leading : curves, points, window);
    };
    // A band over the whole clip would only tint the plot.
    const bands = this.player.bands.filter(
      ({ frames }) => frames && frames[1] - frames[0] < clipInfo.frames - 2,
    );
    const shared = {
      points,
      window,
      bands,
      trim: clipInfo.trim,
      isHighlighted: (c) => !lit || c.label === lit,
    };
    const curves = plot.curves.filter((curve) => curve.style !== "residual");
    const residuals = plot.curves.filter((curve) => curve.style === "residual");
    const limits = limitsOf(curves);
    plot.resolution = (limits[1] - limits[0]) / 1000;
    drawChart(plot.main, { ...shared, curves, limits });
    if (plot.strip) {
      // A floor keeps mere rounding from filling the strip.
      const largest = Math.max(...largestSizes(residuals, front, points, window), plot.resolution * 10);
      const step = 10 ** Math.floor(Math.log10(largest));
      const reach = Math.ceil(largest / step) * step;
      const marks = { step, values: [-reach, reach] };
      drawChart(plot.strip, { ...shared, curves: residuals, limits: [-reach, reach], marks });
    }
    for (const [label, row] of plot.rows) row.setAttribute("aria-pressed", label === front);
  }

  build(plot) {
    const columns = READ_STYLES.map((style) => plot.curves.find((c) => c.style === style)).filter(Boolean);
    const joints = Map.groupBy(plot.curves, (curve) => curve.label);
    plot.readings = [];
    plot.columns = columns.length;
    plot.prefix = sharedPrefix([...joints.keys()]);
    plot.rows = new Map(
      [...joints].map(([label, curves]) => [label, this.row(plot, label, curves, columns)]),
    );
    plot.main = h("canvas.main");
    const residual = plot.curves.find((curve) => curve.style === "residual");
    plot.strip = residual && h("canvas.strip");
    const onclick = () => {
      this.folds.set(plot.title, !plot.folded);
      this.fold(plot, !plot.folded);
      this.draw();
    };
    plot.toggle = h("button.title", { onclick, title: plot.title }, icon("down"), h("span", {}, plot.title));
    const heads = columns.map(({ name, style }) => h(`span.value.${style}`, { title: name }, name));
    const charts = h("div.charts.track", { role: "figure", "aria-label": plot.title }, plot.main, plot.strip);
    const legend = h("div.legend", {}, ...plot.rows.values(), residual && h("p", {}, residual.name));
    plot.element = h("section.plot", {}, h("header", {}, plot.toggle, ...heads), charts, legend);
    plot.height = Math.max(ROW_HEIGHT * (joints.size + (residual ? 1 : 0)), residual ? 104 : 64);
    plot.element.style.setProperty("--least", `${plot.height}px`);
    plot.element.style.flexGrow = Math.min(joints.size, 4);
    this.fold(plot, plot.folded);
    return plot;
  }

  row(plot, label, curves, columns) {
    const cells = columns.map(({ style }) => {
      const cell = h("span.value");
      const curve = curves.find((each) => each.style === style);
      if (curve) plot.readings.push({ cell, index: curve.index });
      return cell;
    });
    const hover = (hovered) => {
      this.hovered = hovered;
      this.drawOne(plot);
    };
    const listeners = {
      onclick: () =>
        this.player.highlightJoint(this.highlightedIn(plot) === label ? null : label, plot.title),
      onpointerenter: () => hover({ plot, label }),
      onpointerleave: () => hover(null),
    };
    const name = h("span.name", {}, h("bdi", {}, label.slice(plot.prefix)));
    const row = h("button.joint", { title: label, ...listeners }, h("i"), name, ...cells);
    row.style.setProperty("--joint", curves[0].colour);
    return row;
  }
}

/** How many characters of whole words all labels start with, where they are too long to show. */
function sharedPrefix(labels) {
  if (labels.length < 2 || labels.every((label) => label.length <= LABEL_CHARACTERS)) return 0;
  const wordStarts = [...labels[0].matchAll(/(?<=[._/ -])\p{L}|(?<=\p{Ll})\p{Lu}/gu)].map(
    ({ index }) => index,
  );
  const shared = (end) =>
    labels.every((label) => label.length > end && label.startsWith(labels[0].slice(0, end)));
  return wordStarts.findLast(shared) ?? 0;
}

function largestSizes(curves, front, points, window) {
  const leading = curves.filter((curve) => curve.label === front);
  const [start, end] = points.between(window.first, window.last);
  return (leading.length ? leading : curves).map((curve) =>
    points
      .of(curve.index)
      .subarray(start, end)
      .reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0),
  );
}
