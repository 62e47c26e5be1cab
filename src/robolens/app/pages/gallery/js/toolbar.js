// Below the tiles: the tally of verdicts, the current episode's first reason, and the verdict buttons.

import { h, iconButton, keyButton, setText } from "../../../player/js/dom.js";
import { aboutRow } from "../../review/js/row_text.js";

export class Toolbar {
  constructor(tileActions, showHelp) {
    this.tally = h("span.tally");
    this.about = h("span.about");
    this.scope = h("span.scope");
    this.selectAll = h("button.plain.labelled", { onclick: () => tileActions.selectAll(!this.selected) });
    this.verdicts = ["keep", "drop", "unsure"].map((verdict) => {
      const text = verdict[0].toUpperCase() + verdict.slice(1);
      return keyButton(verdict, text, text[0], {
        onclick: (click) => tileActions.setVerdict(verdict, click),
      });
    });
    this.undo = iconButton("undo", "Undo", "Z", () => tileActions.undo());
    this.writers = [...this.verdicts, keyButton("", "Task", "E", { onclick: () => tileActions.editTask() })];
    this.buttons = h("div.verdict-buttons", {}, this.selectAll, this.scope, ...this.writers, this.undo);
    this.element = h(
      "div.toolbar",
      {},
      this.tally,
      this.about,
      this.buttons,
      iconButton("?", "Keys", "?", showHelp),
    );
  }

  show({ tally, total, noun, selected, takesVerdicts, canUndo }, tile) {
    if (!tally) return;
    const count = (number) => number.toLocaleString("en");
    const verdicts = Object.entries(tally).filter(([, number]) => number);
    this.selected = selected;
    this.tally.replaceChildren(
      `${count(total)} ${noun}${total === 1 ? "" : "s"}`,
      ...verdicts.map(([verdict, number]) => h(`span.count.${verdict}`, {}, `${count(number)} ${verdict}`)),
    );
    const about = tile ? `${tile.row.episode}: ${tile.row.reasons[0]?.[2] ?? aboutRow(tile.row)}` : "";
    setText(this.about, about);
    this.about.title = about;
    this.buttons.hidden = !takesVerdicts;
    setText(this.selectAll, selected ? "Select none" : "Select all");
    setText(this.scope, selected ? `${count(selected)} selected` : "");
    // On its way to a button the pointer crosses other tiles, so the buttons are for a selection.
    for (const button of this.writers) {
      button.disabled = !selected;
      button.title = selected ? "" : "Select episodes, or point at one and press the key";
    }
    this.undo.disabled = !canUndo;
  }
}
