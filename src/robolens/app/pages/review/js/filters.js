// The order of the queue, and what narrows it.

import { h, icon } from "../../../player/js/dom.js";

export class Filters {
  constructor(actions) {
    const command = (name, given) => actions.send(name, given, { moves: true });
    const field = (selector, name, label, more) =>
      h(selector, {
        "aria-label": label,
        title: label,
        onchange: (event) => command("choose", { [name]: event.target.value }),
        ...more,
      });
    this.selects = {
      order: field("select.field", "order", "Order"),
      task: field("select.field", "task", "Task"),
      reason: field("select.field", "reason", "Finding"),
      verdict: field("select.field", "verdict", "Verdict"),
    };
    this.search = field("input.field", "task", "Search tasks", {
      type: "search",
      placeholder: "Task contains…",
    });
    this.within = h("button.within", { title: "Show all again", onclick: () => command("widen") });
    const { order, task, reason, verdict } = this.selects;
    this.element = h("div.filters", {}, order, task, this.search, reason, verdict, this.within);
  }

  show({ choices, options, ranked, within }) {
    this.element.hidden = !options && !this.element.matches(":focus-within");
    if (!options) return;
    for (const [name, select] of Object.entries(this.selects)) {
      const text = (words) =>
        name === "order" ? `By ${words.replace(/^.(?=[a-z])/, (a) => a.toLowerCase())}` : words;
      const offered = (options[name] ?? []).map(([value, words]) => h("option", { value }, text(words)));
      const signature = JSON.stringify(options[name]);
      if (signature !== select.signature) Object.assign(select, { signature }).replaceChildren(...offered);
      select.value = choices[name];
      select.hidden = !options[name] || (!ranked && ["reason", "verdict"].includes(name));
      select.classList.toggle("set", name !== "order" && choices[name] !== "");
    }
    this.search.hidden = Boolean(options.task);
    if (!this.search.matches(":focus")) this.search.value = choices.task;
    this.within.replaceChildren(`Only the ${within} picked in another view`, icon("close"));
    this.within.hidden = !within;
  }
}
