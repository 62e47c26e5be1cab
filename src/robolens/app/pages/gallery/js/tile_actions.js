// What the keys and clicks do. Each command names its episodes, as they were on screen when it was given.

import { range } from "../../../player/js/dom.js";

const SECOND_PRESS_MS = 200; // a second drop this soon was not given to a new picture
const NOTICED_AFTER_MS = 700; // how long someone else's verdict is on a tile before it counts as seen

export class TileActions {
  /** Set `grid` before use. */
  constructor(model, actions, taskEditor) {
    Object.assign(this, {
      model,
      actions,
      taskEditor,
      grid: null,
      seen: new Map(),
      lastVerdictAt: -Infinity,
    });
  }

  play(tile) {
    if (tile) this.actions.send("play", { episode: tile.row.episode, frame: tile.frame ?? tile.row.frame });
  }

  playReason(tile, reason) {
    this.actions.send("play_reason", { episode: tile.row.episode, reason });
  }

  sortByLikeness(tile) {
    if (tile) this.actions.send("sort_by_likeness", { episode: tile.row.episode });
  }

  /** Toggles a tile. With `extend`, it selects all from the last one that was toggled. */
  select(tile, extend) {
    if (!tile) return;
    const { episode } = tile.row;
    const { arrangement } = this.model.table;
    const isRange = extend && this.anchor?.arrangement === arrangement;
    const positions = isRange ? [this.anchor.position, tile.position] : null;
    this.anchor = { arrangement, position: tile.position };
    this.rememberVerdicts(...(positions ?? [tile.position, tile.position]));
    const toggle = () => ({
      name: "select",
      arguments: { episodes: [episode], on: !this.model.selection.includes(episode) },
    });
    this.actions.add({
      label: "Select",
      run: positions ? () => ({ name: "select_between", arguments: { positions } }) : toggle,
    });
  }

  selectAll(on) {
    this.seen.clear();
    this.anchor = null;
    if (on) this.rememberVerdicts(0, Infinity);
    this.actions.send("select", { episodes: null, on }, { label: on ? "Select all" : "Select none" });
  }

  /** Notes the verdicts of the tiles in sight between two positions. Replacing any other one asks first. */
  rememberVerdicts(...ends) {
    const [first, last] = this.grid.inSight;
    for (const { position, row } of this.grid.tiles.values()) {
      const isAmong =
        position >= Math.max(first, Math.min(...ends)) && position <= Math.min(last, Math.max(...ends));
      if (row && isAmong) this.seen.set(row.episode, row.verdict);
    }
  }

  setVerdict(verdict, click = null) {
    const label = verdict ? verdict[0].toUpperCase() + verdict.slice(1) : "No verdict";
    const isTooSoon = verdict === "drop" && performance.now() - this.lastVerdictAt < SECOND_PRESS_MS;
    this.lastVerdictAt = performance.now();
    if (isTooSoon || click?.detail > 1)
      return this.actions.notices.refuse([{ label }], "A double press counts once.");
    const isOnOne = this.write(label, "set_verdict", { verdict }, click);
    if (isOnOne && verdict && !this.grid.isPointed) this.grid.moveBy(1);
  }

  acceptTrim() {
    this.write("Trim", "accept_trim", {});
  }

  /** For the selection, once the clicks before this have reached it, or else for the current tile. */
  editTask() {
    const { actions, model, taskEditor } = this;
    if (!model.table.takesVerdicts) return;
    const [draft, row, { dataset }] = [taskEditor.open(), this.grid.current?.row, actions];
    const run = () => {
      const selected = model.selection.length > 0;
      if (!selected && !row) return taskEditor.close();
      taskEditor.aim(draft, { dataset, episodes: selected ? model.selection : [row.episode], selected }, row);
    };
    if (actions.asking) run();
    else actions.add({ run });
  }

  undo() {
    this.actions.send("undo", {}, { label: "Undo", writes: true });
  }

  /** Sends a command for the selection, or else for the current tile. Returns whether it was for that tile. */
  write(label, name, given, click = null) {
    const { actions, model } = this;
    const refuse = (reason) => actions.notices.refuse([{ label }], reason);
    if (!model.table.takesVerdicts) return refuse("No verdicts can be given here.");
    const tile = this.grid.current;
    const isSelecting =
      model.selection.length > 0 || actions.pending.some((each) => each.label?.startsWith("Select"));
    if (!isSelecting && !tile?.isPainted) return refuse("That episode was not on screen yet.");
    const own = tile?.isPainted && { episodes: [tile.row.episode], seen: [seenMark(tile)] };
    const { dataset } = actions;
    const inSight = new Set(range(...this.grid.inSight).map((each) => this.grid.rowAt(each)?.episode));
    const run = (action) => {
      const episodes = isSelecting ? model.selection : [];
      const seen = episodes
        .map((episode) => ({ episode, verdict: this.seen.get(episode) }))
        .filter((mark) => mark.verdict);
      const target = episodes.length ? { episodes, seen, selected: true } : own;
      if (!target) return actions.cancel("Nothing is selected.", action);
      const command = { name, arguments: { dataset, ...target, ...given } };
      if (click || !episodes.length || episodes.some((each) => inSight.has(each))) return command;
      const text = `${label} is for the selection of ${episodes.length.toLocaleString("en")}, which is out of sight.`;
      return actions.ask(action, { text }, [[label, command]]);
    };
    const isAsking = actions.asking;
    actions.add({ label, writes: true, run });
    return !isSelecting && !isAsking;
  }
}

function seenMark({ row, changedAt = -Infinity }) {
  const isNoticed = performance.now() - changedAt > NOTICED_AFTER_MS;
  return { episode: row.episode, verdict: isNoticed ? row.verdict : null, trim: row.trim };
}
