// The user's keys and clicks, carried out in the order given. Only one command is with Python at a time, so
// each one names the episodes that the commands before it have led to, however far behind Python is.
//
// An action is an object:
//   label    its name in a notice
//   run      does it, and returns the command for Python, if there is one: { name, arguments }
//   ready    whether it can run yet
//   needsEpisode  false if it becomes ready even while there is no episode to show
//   moves    whether it may lead to another episode
//   writes   whether it changes marks
//   isNote   whether it saves a note, whose text must not be lost
//   hasTarget whether its episodes are known already, so that it still runs when an earlier action fails

const RETRY_MS = 25;

export class ActionQueue {
  /** `isShown()` says whether the episode that Python is at is on screen. */
  constructor({ model, notices, isShown, onChange }) {
    Object.assign(this, { model, notices, isShown, onChange });
    Object.assign(this, { waiting: [], sent: null, asking: null, moving: false, reply: {} });
    this.dataset = model.table.dataset;
    this.sender = Math.random().toString(36).slice(2); // one component can be shown in several places
    this.sentCount = 0;
  }

  /** Whether an action has led, or will lead, to an episode that is not on screen yet. */
  get isAhead() {
    return this.moving && !this.asking;
  }

  /** All that has not been carried out yet. */
  get pending() {
    return [this.asking, this.sent, ...this.waiting].filter(Boolean);
  }

  add(action) {
    if (this.asking && !action.isNote) {
      if (action.writes || !action.moves) return this.notices.remind();
      this.cancel();
    } else if (!this.pending.length) this.notices.clear();
    this.waiting.push(action);
    this.moving ||= Boolean(action.moves);
    this.advance();
  }

  /** Adds a command whose arguments are known already. */
  send(name, given, more = {}) {
    this.add({ run: () => ({ name, arguments: given }), ...more });
  }

  /** Holds `action` and all after it until the user picks one of `answers`: [text, the command to send]. */
  ask(action, question, answers) {
    const pick = (command) => () => {
      this.asking = null;
      this.notices.clear();
      this.dispatch(action, command);
      this.advance();
    };
    this.asking = action;
    const buttons = answers.map(([text, command]) => [text, pick(command)]);
    this.notices.ask(question, buttons, () => this.cancel());
  }

  /** Cancels `failed` and the waiting actions, whose episodes will now not be reached. */
  cancel(reason = "", failed = this.asking) {
    const lost = [failed, ...this.waiting.filter((action) => !action.hasTarget?.())].filter(Boolean);
    this.waiting = this.waiting.filter((action) => action.hasTarget?.());
    if (this.asking) this.notices.clear();
    this.asking = null;
    this.notices.refuse(lost, reason);
    this.advance();
  }

  /** Handles Python's reply to the command that was sent, once the table has it. */
  receive() {
    const { reply, dataset } = this.model.table;
    const { sent } = this;
    if (sent && reply?.id === sent.id) {
      [this.sent, this.reply] = [null, reply];
      if (reply.conflict) this.askToReplace(sent, reply.conflict);
      else if (reply.failed) this.cancel("", sent);
    }
    if (dataset !== this.dataset) {
      this.dataset = dataset;
      this.cancel("The dataset was opened again.");
    }
    this.advance();
  }

  advance() {
    if (this.advancing) return;
    this.advancing = true;
    clearTimeout(this.timer);
    const { current, unreadable } = this.model.table;
    const noneWillShow = current == null || unreadable;
    try {
      while (!this.sent && !this.asking && this.waiting.length) {
        const [action] = this.waiting;
        if (action.ready?.() ?? true) this.dispatch(action, this.waiting.shift().run(action));
        else if (noneWillShow && action.needsEpisode !== false)
          this.cancel("There is no episode to show.", this.waiting.shift());
        else break;
      }
    } finally {
      this.advancing = false;
    }
    if (!this.pending.some((action) => action.moves) && (this.isShown() || noneWillShow)) this.moving = false;
    if (this.waiting.length && !this.sent && !this.asking)
      this.timer = setTimeout(() => this.advance(), RETRY_MS);
    this.notices.showWaiting(this.asking ? [] : this.waiting, this.sent?.writes);
    this.onChange();
  }

  dispatch(action, command) {
    if (!command) return;
    const id = `${this.sender}/${++this.sentCount}`;
    this.model.send_msg({
      id,
      name: command.name,
      arguments: { dataset: this.dataset, ...command.arguments },
    });
    this.sent = { ...action, id, command };
  }

  askToReplace(action, { text, marks }) {
    const { name, arguments: given } = action.command;
    const inConflict = new Set(marks.map((mark) => mark.episode));
    const others = given.episodes.filter((id) => !inConflict.has(id));
    const seen = [...given.seen.filter((mark) => !inConflict.has(mark.episode)), ...marks];
    const words = given.verdict ? `Replace with ${action.label}` : "Replace";
    const replace = [words, { name, arguments: { ...given, seen } }];
    const spare = [
      `Change only the other ${others.length.toLocaleString("en")}`,
      { name, arguments: { ...given, episodes: others } },
    ];
    this.ask(action, { text, marks }, others.length ? [spare, replace] : [replace]);
  }
}
