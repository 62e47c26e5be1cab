// Above the player: which episode this is, and its verdict, note and trim. They show only what is saved.

import { h, iconButton, keyButton, setText } from "../../../player/js/dom.js";

export class Heading {
  constructor(actions, marks, player) {
    Object.assign(this, { actions, marks, player, state: {}, draft: null, typedKeys: new Set() });
    this.title = h("h2");
    this.origin = h("span.origin");
    this.task = h("span.task");
    this.editTask = iconButton("edit", "Edit the task text", "E", () => marks.editTask());
    this.scope = h("span.scope");
    this.published = h("span.publisher");
    this.noteScope = h("span.scope");
    this.verdicts = ["keep", "drop", "unsure"].map((verdict) => {
      const text = verdict[0].toUpperCase() + verdict.slice(1);
      // Pressing the one that is lit takes it off.
      const isLit = () => this.state.verdict === verdict && !this.state.selected;
      const onclick = (click) => marks.setVerdict(isLit() ? null : verdict, click);
      return keyButton(verdict, text, text[0], { value: verdict, onclick });
    });
    this.undo = iconButton("undo", "Undo", "Z", () => marks.undo());
    this.note = this.noteField();
    this.trim = h("button.action", {
      title: "Remove the trim",
      onclick: (click) => marks.removeTrim(click),
    });
    this.suggestion = keyButton("warning", "", "T", { onclick: (click) => marks.trimIdle(click) });
    const ends = [
      keyButton("", "Start here", "I", {
        title: "Trim what comes before",
        onclick: (click) => marks.trimAt("first", click),
      }),
      keyButton("", "End here", "O", {
        title: "Trim what comes after",
        onclick: (click) => marks.trimAt("last", click),
      }),
    ];
    this.writers = [...this.verdicts, this.editTask, this.note, this.trim, this.suggestion, ...ends];
    this.verdictButtons = h("div.verdict-buttons", {}, this.scope, ...this.verdicts, this.undo);
    this.editing = h("div.line", {}, this.note, this.noteScope, this.suggestion, this.trim, ...ends);
    const steps = [
      iconButton("up", "Previous episode", "↑", () => this.step(-1)),
      iconButton("down", "Next episode", "↓", () => this.step(1)),
    ];
    const names = [this.title, this.origin, h("span.task-line", {}, this.task, this.editTask)];
    const top = h("div.line", {}, ...names, this.published, ...steps, this.verdictButtons);
    this.element = h("div.heading", { hidden: "" }, top, this.editing);

    const toggle = (title, onclick, text) => h("button.plain.labelled", { title, onclick }, text);
    this.usual = toggle("Shade the other episodes' usual path (B)", () => this.toggleUsual(), "Usual path");
    this.compare = toggle(
      "Keep this episode beside the next ones (C)",
      () => this.toggleCompare(),
      "Compare",
    );
    player.controls.extras.append(this.usual, this.compare);
  }

  step(by) {
    const { actions } = this;
    // Steps that wait go as one command, so that they cost one wait for the server.
    const last = actions.waiting.at(-1);
    if (last?.by && !actions.asking && Math.sign(last.by) === by) {
      last.by += by;
      return;
    }
    const run = (self) => ({
      name: "step",
      arguments: { episode: actions.model.table.current, by: self.by },
    });
    actions.add({ label: by > 0 ? "Next" : "Previous", by, moves: true, run });
  }

  toggleUsual() {
    this.actions.add({ run: () => ({ name: "show_usual_path", arguments: { on: !this.state.usual } }) });
  }

  toggleCompare() {
    const { actions } = this;
    const episode = () => (this.state.other == null ? actions.model.table.current : null);
    actions.add({ run: () => ({ name: "compare", arguments: { episode: episode() } }) });
  }

  show(state) {
    const { episode, selected, trim, suggested, other, published } = state;
    this.state = state;
    this.element.hidden = !state.title && !this.note.matches(":focus");
    if (!state.title) return;
    this.published.hidden = !published;
    setText(this.published, `Publisher: ${published}`);
    this.published.title = `${published}. It counts only once you adopt it.`;
    setText(this.title, state.title);
    setText(this.task, state.task);
    this.task.title = state.newTask ? `${state.task}\nRecorded: ${state.recordedTask}` : state.task;
    this.task.classList.toggle("new", Boolean(state.newTask));
    this.editTask.hidden = !state.takesVerdicts;
    this.origin.hidden = !state.origin;
    setText(this.origin, state.origin);
    this.origin.title = state.origin;
    setText(
      this.scope,
      state.readOnly ? "Read-only" : selected ? `${selected.toLocaleString("en")} selected` : "",
    );
    this.verdictButtons.hidden = this.editing.hidden = this.usual.hidden = !state.takesVerdicts;
    for (const control of this.writers) control.disabled = state.readOnly;
    for (const button of this.verdicts)
      button.setAttribute("aria-pressed", !selected && button.value === state.verdict);
    this.undo.disabled = !state.canUndo;
    this.note.placeholder = `${selected ? "Note for the selection" : "Note"} (N) · ${state.notes.location}`;
    this.note.title = `Notes are kept in ${state.notes.path}`;
    this.showNote();
    this.restoreNote();
    this.trim.hidden = !trim;
    this.trim.textContent = trim ? `Keeps ${trim[0]}–${trim[1]} ×` : "";
    this.suggestion.hidden = selected ? !state.selectedWithTrims : !suggested;
    setText(
      this.suggestion.firstChild,
      selected ? `Trim ${state.selectedWithTrims} as suggested` : `Trim to ${suggested?.join("–")}`,
    );
    this.usual.setAttribute("aria-pressed", state.usual);
    this.compare.setAttribute("aria-pressed", other != null);
    setText(
      this.compare,
      other == null ? "Compare" : other === episode ? "Now pick another" : `Beside ${other}`,
    );
  }

  /** Puts the saved note in the field, unless one is being written or saved. */
  showNote() {
    const { actions, draft, state } = this;
    // Python can move to another episode while a note is being written.
    const episode = draft?.target?.selected ? null : draft?.target?.episodes[0];
    this.noteScope.hidden = episode == null || episode === state.episode;
    setText(this.noteScope, `For episode ${episode}`);
    if (draft || (!actions.isAhead && actions.pending.some((action) => action.isNote && action.hasTarget())))
      return;
    const text = actions.isAhead || state.selected ? "" : (state.note ?? "");
    if (this.note.value !== text) this.note.value = text;
    this.replaced = text;
  }

  noteField() {
    const onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      if (event.key === "Escape") {
        sessionStorage.removeItem(this.draft?.key);
        this.draft = null;
        this.showNote();
      }
      event.preventDefault();
      this.player.keys.focus();
    };
    const oninput = () => this.onNoteTyped();
    return h("input.field", { "aria-label": "Note", onkeydown, oninput, onblur: () => this.saveNote() });
  }

  /** The tab keeps a note on one episode until it is saved, so that it outlives a reload. */
  onNoteTyped() {
    if (!this.draft) {
      const isOnShown = !this.actions.isAhead && !this.state.selected;
      this.draft = { key: isOnShown ? `robolens note ${this.state.draftKey}` : null };
      this.typedKeys.add(this.draft.key);
      this.marks.beginNote(this.draft, this.replaced);
    }
    if (this.draft.key) sessionStorage.setItem(this.draft.key, this.note.value);
  }

  get hasNoteToLose() {
    return Boolean(this.draft && !this.draft.key);
  }

  /** Puts a note that was typed before a reload, and never saved, back in the field. */
  restoreNote() {
    const key = `robolens note ${this.state.draftKey}`;
    const text = sessionStorage.getItem(key);
    if (text === null || this.draft || this.state.selected || this.state.readOnly) return;
    if (text.trim() === this.state.note.trim()) return sessionStorage.removeItem(key);
    if (this.typedKeys.has(key) || this.actions.isAhead) return;
    this.note.value = text;
    this.onNoteTyped();
    this.note.focus();
  }

  saveNote() {
    const { draft } = this;
    if (!draft) return;
    [this.draft, this.replaced] = [null, this.note.value];
    this.marks.saveNote(draft, this.note.value);
  }
}
