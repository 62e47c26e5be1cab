// The card in which episodes get a new task text.

import { h, keyButton, setText } from "../../../player/js/dom.js";

export class TaskEditor {
  /** `onClose` gives the keyboard back. */
  constructor(actions, onClose) {
    Object.assign(this, { actions, onClose, draft: null });
    this.title = h("b");
    const onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") this.save(this.field.value);
      else this.close();
    };
    const placeholder = "Empty: the recorded text";
    this.field = h("input.field", { "aria-label": "Task text", list: "tasks", placeholder, onkeydown });
    this.known = h("datalist", { id: "tasks" });
    this.element = h(
      "div.card.task-editor",
      { role: "dialog", "aria-label": "New task text", hidden: "" },
      ...[this.title, this.field, this.known],
      keyButton("first", "Save", "Enter", { onclick: () => this.save(this.field.value) }),
      keyButton("", "Cancel", "Esc", { onclick: () => this.close() }),
    );
  }

  /** Takes the keys at once, so that no letter of the text acts as a verdict. `aim` names the episodes. */
  open() {
    this.draft = {};
    this.field.value = "";
    setText(this.title, "Task text");
    this.known.replaceChildren(
      ...(this.actions.model.table.tasks ?? []).map((value) => h("option", { value })),
    );
    this.element.hidden = false;
    this.field.focus();
    return this.draft;
  }

  /** `row` is the one episode of `target`, as it is on screen. */
  aim(draft, target, row) {
    const { episodes, selected } = target;
    draft.target = { ...target, seen: selected ? [] : [{ episode: row.episode, task: row.newTask }] };
    if (draft !== this.draft) return;
    const which = selected ? `${episodes.length.toLocaleString("en")} selected` : `episode ${episodes[0]}`;
    setText(this.title, `Task of ${which}`);
    if (this.field.value || selected) return;
    this.field.value = row.task;
    this.field.select();
  }

  save(text) {
    const { actions, draft } = this;
    const run = (action) =>
      draft.target
        ? { name: "set_task", arguments: { ...draft.target, text } }
        : actions.notices.refuse([action]);
    const hasTarget = () => Boolean(draft.target);
    this.close();
    actions.add({ label: `Task “${text}”`, isNote: true, writes: true, hasTarget, run });
  }

  close() {
    this.draft = null;
    this.element.hidden = true;
    this.onClose();
  }
}
