// The keyboard. Keys act only on the player in use, and never while someone types.

import { h } from "./dom.js";

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
let lastUsed = null;

export class Keys {
  /** With `ownsPage`, keys that nothing else on the page has the focus for come here too. */
  constructor(root, ownsPage, signal) {
    this.root = root;
    this.ownsPage = ownsPage;
    this.bindings = [];
    this.help = h("div.help", { role: "dialog", "aria-label": "Keys", hidden: "" });
    this.help.addEventListener("click", () => this.toggleHelp());
    root.append(this.help);
    root.tabIndex = 0;
    root.addEventListener("keydown", (event) => this.press(event));
    root.addEventListener("focusin", () => this.use());
    // A clicked button would keep the focus and take the next Space, and a notebook would take it away.
    root.addEventListener("click", (event) => isField(event.composedPath()[0]) || this.focusUnlessTyping());
    root.addEventListener("change", (event) => event.target.matches("select") && this.focus());
    const stray = (event) => lastUsed === this && event.target === document.body && this.press(event);
    if (ownsPage) document.addEventListener("keydown", stray, { signal });
    signal.addEventListener("abort", () => this.setVisible(false));
  }

  /** Each binding is `[keys, what they do, run(event), { shown, repeats }]`, listed under `section`. */
  bind(section, bindings) {
    for (const [keys, text, run, options] of bindings)
      this.bindings.push({ section, keys, text, run, ...options });
  }

  setVisible(visible) {
    if (visible && !lastUsed) this.use();
    if (visible && lastUsed === this && this.ownsPage) this.focusUnlessTyping();
    if (!visible && lastUsed === this) lastUsed = null;
  }

  use() {
    lastUsed = this;
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  focusUnlessTyping() {
    let active = document.activeElement;
    while (active?.shadowRoot?.activeElement) active = active.shadowRoot.activeElement;
    if (!isField(active)) this.focus();
  }

  press(event) {
    const target = event.composedPath()[0];
    // No letter typed in here may reach a notebook, where it could delete the cell.
    const runsCell = event.shiftKey && event.key === "Enter";
    if (!event.ctrlKey && !event.metaKey && !runsCell) event.stopPropagation();
    if (isField(target) || event.altKey || event.isComposing) return;
    if (target.matches("button") && [" ", "Enter"].includes(event.key)) return;
    const name = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const key = event.ctrlKey || event.metaKey ? `Ctrl+${name}` : name;
    const binding = this.bindings.find(({ keys }) => keys.includes(key));
    if (!binding) return;
    event.preventDefault();
    event.stopPropagation();
    if (binding.repeats || !event.repeat) binding.run(event, binding.keys.indexOf(key));
  }

  toggleHelp(shown = this.help.hidden) {
    const line = ({ keys, text, shown: names = keys }) => {
      const caps = names.map((key) =>
        h("kbd", {}, NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key)),
      );
      return h("p", {}, h("span", {}, ...caps), text);
    };
    const sections = [...Map.groupBy(this.bindings, ({ section }) => section)];
    const lists = sections.map(([title, each]) => h("section", {}, h("h3", {}, title), ...each.map(line)));
    this.help.replaceChildren(h("div", {}, ...lists));
    this.help.hidden = !shown;
  }
}

function isField(element) {
  return element?.isContentEditable || element?.matches?.("textarea, select, input:not([type=checkbox])");
}
