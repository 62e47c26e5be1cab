// Around the player: a question, the keys that wait, and the keys that were not carried out.

import { h, iconButton, keyButton, setText } from "../../../player/js/dom.js";

const MAX_MARKS = 4;
const MAX_LABELS = 8;

export class Notices {
  constructor() {
    this.question = h("div.card.question", { role: "alertdialog", "aria-label": "Question", hidden: "" });
    this.reminder = h("p.reminder", { role: "alert" }, "Answer this first.");
    this.refusedText = h("p");
    const close = iconButton("close", "Close this notice", "", () => this.clearRefused());
    this.refused = h("div.card.refused", { role: "alert", hidden: "" }, this.refusedText, close);
    this.waitingText = h("span");
    this.hint = h("span.hint", {}, h("kbd", {}, "Esc"), " cancels");
    this.waiting = h("div.card.queued", { role: "status", hidden: "" }, this.waitingText, this.hint);
    this.parts = [this.question, this.refused, this.waiting];
    this.clear();
  }

  /** Each of `answers` is `[text, what to do]`. Enter picks the first. */
  ask({ text, marks = [] }, answers, cancel) {
    const more = marks.length - MAX_MARKS;
    const buttons = answers.map(([words, onclick], index) =>
      index ? h("button.action", { onclick }, words) : keyButton("first", words, "Enter", { onclick }),
    );
    const rest = more > 0 && h("p.hint", {}, `and ${more.toLocaleString("en")} more`);
    this.question.replaceChildren(
      h("div.text", {}, h("p", {}, text), ...marks.slice(0, MAX_MARKS).map(markLine), rest),
      h("div.line", {}, ...buttons, keyButton("", "Cancel", "Esc", { onclick: cancel })),
    );
    this.question.hidden = false;
    this.accept = answers[0][1];
  }

  /** Shakes the question, after a key that cannot act until it is answered. */
  remind() {
    this.question.firstChild.append(this.reminder);
    this.question.animate({ translate: ["0", "-5px", "5px", "0"] }, 200);
  }

  /** Says which actions were not carried out. The text of a note stays here, to be copied. */
  refuse(actions, reason = "") {
    this.lost.push(...actions.filter((action) => action.label));
    if (!this.lost.length) return;
    this.reason = reason || this.reason;
    setText(this.refusedText, `Not done: ${labels(this.lost)}. ${this.reason}`.trim());
    this.refused.hidden = false;
  }

  showWaiting(actions, isSaving) {
    const named = actions.filter((action) => action.label);
    this.waiting.hidden = !named.length && !isSaving;
    this.hint.hidden = !named.length;
    setText(this.waitingText, named.length ? `Waiting for the server: ${labels(named)}` : "Saving…");
  }

  /** Takes away the question and the refusals, but for a note's text, which the user has to close. */
  clear() {
    this.question.hidden = true;
    const notes = this.lost?.filter((action) => action.isNote) ?? [];
    this.clearRefused();
    this.refuse(notes);
  }

  clearRefused() {
    Object.assign(this, { lost: [], reason: "" });
    this.refused.hidden = true;
  }
}

function labels(actions) {
  const shown = actions.filter((action, index) => index < MAX_LABELS || action.isNote);
  const more = actions.length - shown.length;
  return [...shown.map((action) => action.label), ...(more ? [`and ${more} more`] : [])].join(", ");
}

function markLine({ episode, verdict, trim, note, task }) {
  const parts = [trim && `keeps ${trim[0]}–${trim[1]}`, task && `task “${task}”`, note && `“${note}”`];
  const details = parts.filter(Boolean).join(" · ");
  return h(
    "p.mark",
    {},
    h("b", {}, `Episode ${episode}`),
    verdict && h(`span.verdict.${verdict}`, {}, verdict),
    h("span.details", { title: details }, details),
  );
}
