// Makes the action for a verdict, trim, note or task text, with its episodes and the marks that the user had seen.

const MIN_VISIBLE_MS = 300; // how long an episode is on screen before a key that was pressed ahead acts on it
const DOUBLE_PRESS_MS = 200; // a second verdict this soon was not given to a new picture
const SEEN_AFTER_MS = 700; // how long someone else's change is on screen before it counts as seen
const MAX_VERDICTS_AHEAD = 3;
const NOT_SHOWN = "That episode was not on screen yet.";

export class MarkActions {
  constructor({ model, actions, player, table, taskEditor }) {
    Object.assign(this, { model, actions, player, table, taskEditor, shown: {}, lastVerdictAt: -Infinity });
  }

  /** Whether the heading on screen belongs to what the player has. */
  get hasEpisode() {
    return Boolean(this.shown.title) && this.shown.clip === this.player.clipInfo?.clip;
  }

  /** Whether the episode on screen is the one that Python is at. */
  get isShown() {
    return this.hasEpisode && this.shown.episode === this.model.table.current;
  }

  get hasPictures() {
    return this.hasEpisode && Boolean(!this.player.clipInfo.cameras.length || this.player.cameraGrid.painted);
  }

  /** Records the heading that has just been drawn. */
  recordShown(state) {
    const { episode, verdict, trim, note, dataset } = state;
    const mark = { episode, verdict, trim, note };
    const isNew = episode !== this.shown.episode || dataset !== this.shown.dataset;
    const isChanged = JSON.stringify(mark) !== JSON.stringify(this.mark);
    Object.assign(this, { shown: state, mark });
    if (!isNew && !isChanged) return;
    clearTimeout(this.timer);
    const count = () => Object.assign(this, { seen: mark });
    if (isNew) count();
    else this.timer = setTimeout(count, SEEN_AFTER_MS);
  }

  setVerdict(verdict, click = null) {
    const { actions } = this;
    const label = verdict ? verdict[0].toUpperCase() + verdict.slice(1) : "No verdict";
    const now = performance.now();
    const isUnseen = actions.isAhead || (verdict === "drop" && now - this.lastVerdictAt < DOUBLE_PRESS_MS);
    const tooMany = actions.waiting.filter((action) => action.isUnseen).length >= MAX_VERDICTS_AHEAD;
    this.lastVerdictAt = now;
    this.write({ label, isUnseen, moves: true }, click, (target, action) => {
      const command = { name: "set_verdict", arguments: { ...target, verdict } };
      if (tooMany) return actions.cancel("The keys were too far ahead of the page.", action);
      if (isUnseen && actions.reply.ended) return actions.cancel("The queue has no more episodes.", action);
      if (!isUnseen || verdict !== "drop") return command;
      const marks = target.selected || !this.mark.verdict ? [] : [this.mark];
      const which = target.selected ? "the selected episodes" : `episode ${target.episodes[0]}`;
      const text = `Drop ${which}? You pressed D ahead of the page.`;
      if (marks.length) command.arguments.seen = marks;
      actions.ask(action, { text, marks }, [["Drop", command]]);
    });
  }

  /** Moves the trim's `end`, "first" or "last", to the playhead. */
  trimAt(end, click = null) {
    const { actions, player } = this;
    const label = end === "first" ? "Start here" : "End here";
    const frame = actions.isAhead ? null : player.frame;
    // Ahead of the page there is no playhead to go by, unless the key before this one places it.
    if (frame === null && !actions.waiting.at(-1)?.isPlayerKey)
      return actions.notices.refuse([{ label }], NOT_SHOWN);
    this.write({ label }, click, (target) => ({
      name: "set_trim",
      arguments: { ...target, [end]: frame ?? player.frame },
    }));
  }

  removeTrim(click) {
    this.write({ label: "Remove the trim" }, click, (target) => ({ name: "set_trim", arguments: target }));
  }

  trimIdle(click = null) {
    this.write({ label: "Trim idle" }, click, (target) => ({ name: "accept_trim", arguments: target }));
  }

  undo() {
    this.actions.send("undo", {}, { label: "Undo", moves: true, writes: true });
  }

  /** Gives the `draft` of a note its `target` as typing starts over the text `replaced`, not as it is saved. */
  beginNote(draft, replaced) {
    this.beginTyping((target) => {
      const seen = target.episodes.map((episode) => ({ episode, note: replaced }));
      draft.target = { ...target, seen: replaced ? seen : [] };
    });
  }

  editTask() {
    if (!this.shown.takesVerdicts || this.shown.readOnly) return;
    const draft = this.taskEditor.open();
    this.beginTyping((target) => this.taskEditor.aim(draft, target, this.shown));
  }

  /** Calls `aim(target)` once it is known which episodes the text is for. */
  beginTyping(aim) {
    const getTarget = this.captureTarget();
    const run = () => void aim(getTarget());
    if (this.actions.asking) run();
    else if (this.actions.isAhead) this.actions.add({ run, ready: () => this.isShown });
    else if (this.hasEpisode) this.actions.add({ run });
  }

  saveNote(draft, text) {
    const { actions } = this;
    const run = (action) =>
      draft.target
        ? { name: "set_note", arguments: { ...draft.target, text } }
        : actions.notices.refuse([action]);
    const hasTarget = () => Boolean(draft.target);
    actions.add({ label: `Note “${text}”`, isNote: true, writes: true, hasTarget, run });
  }

  /** Adds an action that runs `command(target)` once its episode has been on screen with its pictures. */
  write(action, click, command) {
    const { actions } = this;
    const refuse = (reason) => actions.notices.refuse([action], reason);
    if (click?.detail > 1) return refuse("A double click counts once.");
    if (actions.isAhead ? click : !this.hasEpisode) return refuse(NOT_SHOWN);
    const intended = actions.isAhead ? null : this.shown.episode;
    const wasPainted = intended !== null && this.hasPictures;
    const getTarget = this.captureTarget();
    let since = null;
    const ready = () => {
      if (wasPainted) return true;
      if (intended !== null) return this.hasPictures;
      const isInSight = this.isShown && this.hasPictures && this.player.visible && !document.hidden;
      since = isInSight ? (since ?? performance.now()) : null;
      return since !== null && performance.now() - since >= MIN_VISIBLE_MS;
    };
    const run = (self) => {
      const wasPassed = intended !== null && !wasPainted && intended !== this.shown.episode;
      return wasPassed ? actions.cancel(NOT_SHOWN, self) : command(getTarget(), self);
    };
    actions.add({ ...action, writes: true, ready, run });
  }

  /** Records what is on screen when a key is pressed. The result gives the key's episodes when it runs. */
  captureTarget() {
    const { dataset } = this.actions;
    const seen = this.actions.isAhead ? null : this.seen;
    return () => {
      const { selection } = this.model;
      if (selection.length)
        return { dataset, episodes: selection, seen: this.table.seenWhenSelected(selection), selected: true };
      return { dataset, episodes: [(seen ?? this.shown).episode], seen: seen ? [seen] : [] };
    };
  }
}
