// The order of the queue, and what narrows it.

import { h, icon } from "../../../player/js/dom.js";

export class Filters {
  constructor(actions) {
    const command = (name, given) => actions.send(name, given, { moves: true });
    const field = (selector, name, label, more) =>
      h(selector, {
        "aria-label": label,
        title: label,
        onchange: (event) => command("set_options", { [name]: event.target.value }),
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
    this.showAll = h("button.narrowed", { title: "Show all again", onclick: () => command("show_all") });
    const { order, task, reason, verdict } = this.selects;
    this.element = h("div.filters", {}, order, task, this.search, reason, verdict, this.showAll);
  }

  show({ options, choices, ranked, narrowedTo }) {
    this.element.hidden = !choices && !this.element.matches(":focus-within");
    if (!choices) return;
    for (const [name, select] of Object.entries(this.selects)) {
      const text = (words) =>
        name === "order" ? `By ${words.replace(/^.(?=[a-z])/, (a) => a.toLowerCase())}` : words;
      const offered = (choices[name] ?? []).map(([value, words]) => h("option", { value }, text(words)));
      const signature = JSON.stringify(choices[name]);
      if (signature !== select.signature) Object.assign(select, { signature }).replaceChildren(...offered);
      select.value = options[name];
      select.hidden = !choices[name] || (!ranked && ["reason", "verdict"].includes(name));
      select.classList.toggle("set", name !== "order" && options[name] !== "");
    }
    this.search.hidden = Boolean(choices.task);
    if (!this.search.matches(":focus")) this.search.value = options.task;
    this.showAll.replaceChildren(`Only the ${narrowedTo} picked in another view`, icon("close"));
    this.showAll.hidden = !narrowedTo;
  }
}
