// Around Panel's controls for the order and the filters: the queue starts over after each use of one.

import { h, icon } from "../../../player/js/dom.js";

export class Filters {
  constructor(actions, controls) {
    const startOver = (event) => {
      const field = event.composedPath()[0];
      if (
        event.type === "input" ? !field.matches("select") : !field.matches("input") || event.key !== "Enter"
      )
        return;
      // The widget sends its value after this event, and the command must follow that.
      let isSent = false;
      setTimeout(() => {
        isSent = true;
      });
      const given = { new_order: field.labels[0]?.textContent === "Order" };
      actions.send("start_over", given, { moves: true, ready: () => isSent, needsEpisode: false });
    };
    this.showAll = h("button.narrowed", {
      title: "Show all again",
      hidden: "",
      onclick: () => actions.send("show_all", {}, { moves: true }),
    });
    this.element = h("div.filters", { oninput: startOver, onkeydown: startOver }, controls, this.showAll);
  }

  show({ narrowedTo }) {
    if (narrowedTo !== this.narrowedTo)
      this.showAll.replaceChildren(`Only the ${narrowedTo} picked`, icon("close"));
    this.narrowedTo = narrowedTo;
    this.showAll.hidden = !narrowedTo;
  }
}
