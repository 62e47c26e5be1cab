// The keyboard. Keys act only on the player in use, and never while someone types.

import { h } from "./dom.js";

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const TYPING_MS = 1500;
let lastUsed = null;

export class Keys {
  /** With `ownsPage`, keys that nothing else on the page has the focus for come here too. */
  constructor(root, ownsPage, signal) {
    this.ownsPage = ownsPage;
    this.isOff = false;
    this.bindings = [];
    this.help = h("div.help", { role: "dialog", "aria-label": "Keys", hidden: "" });
    this.help.addEventListener("click", () => this.toggleHelp());
    root.append(this.help);
    this.listenOn(root);
    this.typedAt = -Infinity;
    for (const type of ["keydown", "pointerdown"])
      document.addEventListener(type, (event) => this.trackTyping(event), { capture: true, signal });
    const stray = (event) =>
      lastUsed === this && event.target === document.body && !this.isTyping && this.press(event);
    if (ownsPage) document.addEventListener("keydown", stray, { signal });
    signal.addEventListener("abort", () => this.setVisible(false));
  }

  /** Takes the keys that are pressed within `root`, in place of the last one. */
  listenOn(root) {
    this.listening?.abort();
    this.listening = new AbortController();
    const { signal } = this.listening;
    const hadFocus = this.root?.matches(":focus");
    this.root?.removeAttribute("tabindex");
    this.root = root;
    root.tabIndex = 0;
    if (hadFocus) this.focus();
    root.addEventListener("keydown", (event) => this.press(event), { signal });
    root.addEventListener("focusin", () => this.use(), { signal });
    // A clicked button would keep the focus and take the next Space, and a notebook would take it away.
    const onClick = (event) => isField(event.composedPath()[0]) || this.focusUnlessTyping();
    root.addEventListener("click", onClick, { signal });
    // A select also changes with each letter typed in it, and the rest of the word must stay there.
    const onInput = (event) => event.composedPath()[0].matches("select") && !this.isTyping && this.focus();
    root.addEventListener("input", onInput, { signal });
  }

  /** Whether someone is in the middle of typing, even if their field has lost the focus meanwhile. */
  get isTyping() {
    return performance.now() - this.typedAt < TYPING_MS;
  }

  trackTyping(event) {
    const target = event.composedPath()[0];
    const ends = event.type !== "keydown" || ["Enter", "Escape", "Tab"].includes(event.key);
    const goesOn = isField(target) || (target === document.body && this.isTyping);
    this.typedAt = goesOn && !ends ? performance.now() : -Infinity;
  }

  /**
   * Each binding is `[keys, what they do, run(event), { shown, repeats, when }]`, listed under `section`.
   * Of two for one key, the later acts while its `when()` holds.
   */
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
    if (!isField(active) && !this.isTyping) this.focus();
  }

  press(event) {
    const target = event.composedPath()[0];
    // No letter typed in here may reach a notebook, where it could delete the cell.
    const runsCell = event.shiftKey && event.key === "Enter";
    if (!event.ctrlKey && !event.metaKey && !runsCell) event.stopPropagation();
    if (target.matches("select") && ["Enter", "Escape"].includes(event.key)) {
      event.preventDefault();
      this.focus();
    }
    if (this.isOff || isField(target) || event.altKey || event.isComposing) return;
    if (target.matches("[type=range]") && /^(Arrow|Page|Home|End)/.test(event.key)) return;
    if (target.matches("button") && [" ", "Enter"].includes(event.key)) return;
    const name = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const key = event.ctrlKey || event.metaKey ? `Ctrl+${name}` : name;
    const binding = this.bindings.findLast(({ keys, when }) => keys.includes(key) && (!when || when()));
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
    const listed = this.bindings.filter(({ text }) => text);
    const sections = [...Map.groupBy(listed, ({ section }) => section)];
    const lists = sections.map(([title, each]) => h("section", {}, h("h3", {}, title), ...each.map(line)));
    this.help.replaceChildren(h("div", {}, ...lists));
    this.help.hidden = !shown;
  }
}

function isField(element) {
  return (
    element?.isContentEditable ||
    element?.matches?.("textarea, select, input:not([type=checkbox], [type=range])")
  );
}
