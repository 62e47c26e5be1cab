// Small pieces of DOM and number handling. Text only ever goes in as text.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  play: "M5 3l8 5-8 5z",
  pause: "M5 3v10M11 3v10",
  back: "M10 4L6 8l4 4",
  forward: "M6 4l4 4-4 4",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  loop: "M3 8V7a3 3 0 013-3h7l-2-2M13 8v1a3 3 0 01-3 3H3l2 2",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  close: "M4 4l8 8M12 4l-8 8",
  note: "M3 4h10M3 8h10M3 12h6",
  trim: "M6 3H3v10h3M10 3h3v10h-3",
  edit: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  undo: "M6 3L3 6l3 3M3 6h6.5a3.5 3.5 0 010 7H7",
};

/** An element such as `h("div.row", { title }, child, "text")`. `onclick` and the like are listeners. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", true);
  svg.setAttribute("class", `icon ${name}`);
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** A button with no text of its own. `key` is the one that does the same. */
export function iconButton(content, label, key, onclick) {
  const title = key ? `${label} (${key})` : label;
  return h("button.plain", { "aria-label": label, title, onclick }, ICONS[content] ? icon(content) : content);
}

/** A button that shows the `key` that does the same. */
export function keyButton(tone, text, key, attributes) {
  return h(`button.action.${tone}`, attributes, h("span", {}, text), h("kbd", { "aria-hidden": true }, key));
}

/** Changes the text in place, which costs less layout than replacing its node. */
export function setText(element, text) {
  if (!element.firstChild) element.append(text);
  else if (element.firstChild.data !== text) element.firstChild.data = text;
}

export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/** Whole numbers from `first` to `last`, both included. */
export function range(first, last) {
  return Array.from({ length: Math.max(last - first + 1, 0) }, (_, offset) => first + offset);
}

/** A cleared context for drawing in CSS pixels, or null while the canvas is out of sight. */
export function clearedContext(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width || !height) return null;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `10px ${style.fontFamily}`;
  return { context, width, height, colour: (name) => style.getPropertyValue(`--rl-${name}`) };
}
