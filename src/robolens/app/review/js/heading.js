// Above the player: which episode this is, and its verdict, note and trim. They show only what is saved.

import { h, iconButton, setText } from "../../player/js/dom.js";

export class Heading {
  constructor(command, player) {
    this.command = command;
    this.player = player;
    this.state = {};
    this.title = h("h2");
    this.task = h("span.task");
    this.scope = h("span.scope");
    this.verdicts = ["keep", "drop", "unsure"].map((verdict) => {
      const text = verdict[0].toUpperCase() + verdict.slice(1);
      // Pressing the one that is lit takes it off.
      const onclick = () => this.judge(this.state.verdict === verdict && !this.state.ticked ? null : verdict);
      return keyButton(verdict, text, text[0], { value: verdict, onclick });
    });
    this.undo = iconButton("undo", "Undo", "Z", () => command("undo"));
    this.note = this.noteField();
    this.trim = h("button.action", { title: "Remove the trim", onclick: () => this.run("trim") });
    this.suggestion = keyButton("warning", "", "T", { onclick: () => this.run("accept_trim") });
    const ends = [
      keyButton("", "Start here", "I", {
        title: "Trim what comes before",
        onclick: () => this.trimAt("first"),
      }),
      keyButton("", "End here", "O", { title: "Trim what comes after", onclick: () => this.trimAt("last") }),
    ];
    this.writers = [...this.verdicts, this.note, this.trim, this.suggestion, ...ends];
    this.judging = h("div.judging", {}, this.scope, ...this.verdicts, this.undo);
    this.editing = h("div.line", {}, this.note, this.suggestion, this.trim, ...ends);
    const steps = [
      iconButton("up", "Previous episode", "↑", () => this.run("step", { by: -1 })),
      iconButton("down", "Next episode", "↓", () => this.run("step", { by: 1 })),
    ];
    const top = h("div.line", {}, this.title, this.task, ...steps, this.judging);
    this.element = h("div.heading", { hidden: "" }, top, this.editing);

    const toggle = (title, onclick, text) => h("button.plain.word", { title, onclick }, text);
    this.usual = toggle("Shade the other episodes' usual path (B)", () => this.toggleUsual(), "Usual path");
    this.compare = toggle(
      "Keep this episode beside the next ones (C)",
      () => this.toggleCompare(),
      "Compare",
    );
    player.transport.extras.append(this.usual, this.compare);
  }

  /** Sends a command about the episode in sight. */
  run(name, more = {}) {
    if (["judge", "step"].includes(name)) this.leaving = true;
    if (this.state.title) this.command(name, { seen: this.state.episode, ...more });
  }

  judge(verdict) {
    this.run("judge", { verdict });
  }

  trimAt(end) {
    this.run("trim", { [end]: this.player.frame });
  }

  toggleUsual() {
    this.command("usual", { on: !this.state.usual });
  }

  toggleCompare() {
    this.command("compare", { episode: this.state.other == null ? (this.state.episode ?? null) : null });
  }

  show(state) {
    const { episode, ticked, trim, suggested, other } = state;
    if (episode !== this.state.episode) {
      // A note begun after the key that led here is meant for this episode, and goes on.
      if (!this.noteAhead) this.saveNote();
      this.leaving = this.noteAhead = false;
    }
    this.state = state;
    this.element.hidden = !state.title;
    if (!state.title) return;
    setText(this.title, state.title);
    setText(this.task, state.task);
    this.task.title = state.task;
    setText(
      this.scope,
      state.readOnly ? "Read-only" : ticked ? `${ticked.toLocaleString("en")} selected` : "",
    );
    this.judging.hidden = this.editing.hidden = this.usual.hidden = !state.judged;
    for (const control of this.writers) control.disabled = state.readOnly;
    for (const button of this.verdicts)
      button.setAttribute("aria-pressed", !ticked && button.value === state.verdict);
    this.undo.disabled = !state.canUndo;
    if (!this.noteEdited) this.note.value = ticked ? "" : state.note;
    this.note.placeholder = ticked ? "Note for the selection (N)" : "Note (N)";
    this.trim.hidden = !trim;
    this.trim.textContent = trim ? `Keeps ${trim[0]}–${trim[1]} ×` : "";
    this.suggestion.hidden = ticked ? !state.tickedWithTrims : !suggested;
    setText(
      this.suggestion.firstChild,
      ticked ? `Trim ${state.tickedWithTrims} idle` : `Trim to ${suggested?.join("–")}`,
    );
    this.usual.setAttribute("aria-pressed", state.usual);
    this.compare.setAttribute("aria-pressed", other != null);
    setText(
      this.compare,
      other == null ? "Compare" : other === episode ? "Now pick another" : `Beside ${other}`,
    );
  }

  noteField() {
    const onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      if (event.key === "Escape") {
        this.noteEdited = false;
        this.show(this.state);
      }
      event.preventDefault();
      this.player.keys.focus();
    };
    const oninput = () => {
      if (!this.noteEdited) this.noteAhead = this.leaving;
      this.noteEdited = true;
    };
    return h("input.field", { "aria-label": "Note", onkeydown, oninput, onblur: () => this.saveNote() });
  }

  saveNote() {
    if (this.noteEdited) this.run("note", { text: this.note.value, ahead: Boolean(this.noteAhead) });
    this.noteEdited = this.noteAhead = false;
  }
}

function keyButton(tone, text, key, attributes) {
  return h(`button.action.${tone}`, attributes, h("span", {}, text), h("kbd", { "aria-hidden": true }, key));
}
