// The tiles that are in sight, of any number. A *position* is an episode's place in the queue.

import { clamp, h, range, setText } from "../../../player/js/dom.js";
import { Tile } from "./tile.js";

const TILE_GAP = 8;
const CAPTION_HEIGHT = 22;
const MAX_ROWS = 600;
const SCROLL_REST_MS = 60; // pictures that only pass by are not asked for

export class Grid {
  /** `onCursor` is called when the tile that the keys act on may have changed. */
  constructor(model, pictures, tileActions, onCursor) {
    Object.assign(this, { model, pictures, tileActions, onCursor, table: {}, tiles: new Map() });
    Object.assign(this, { cursor: 0, isPointed: false, columns: 1, rowHeight: 1, asked: "" });
    this.canvas = h("div.canvas", { role: "list", "aria-label": "Episodes" });
    this.empty = h("p.no-rows");
    this.element = h("div.scroller", { onscroll: () => this.onScroll() }, this.canvas, this.empty);
  }

  /** The tile that the keys act on, if it is in sight. */
  get current() {
    const top = Math.floor(this.cursor / this.columns) * this.rowHeight - this.element.scrollTop;
    const isInSight = top > -this.rowHeight / 2 && top < this.element.clientHeight - this.rowHeight / 2;
    const tile = this.tiles.get(this.cursor);
    return isInSight && tile?.row ? tile : null;
  }

  get screenful() {
    return this.columns * Math.max(1, Math.floor(this.element.clientHeight / this.rowHeight));
  }

  /** The first and last position in sight. */
  get inSight() {
    const { scrollTop, clientHeight } = this.element;
    const last = Math.ceil((scrollTop + clientHeight) / this.rowHeight) * this.columns - 1;
    return [Math.floor(scrollTop / this.rowHeight) * this.columns, Math.min(last, this.table.total - 1)];
  }

  show(table) {
    const before = this.table;
    this.table = { total: 0, rows: [], ...table };
    if (table.dataset !== before.dataset) this.pictures.clear();
    const isRearranged = table.arrangement !== before.arrangement;
    // Coming back from Review, the keys go on from its episode.
    const follows = !this.element.clientWidth || !before.isSorted;
    if (isRearranged || (follows && table.position !== before.position)) {
      [this.cursor, this.isPointed] = [follows ? (table.position ?? 0) : 0, false];
      this.needsScroll = true;
    }
    const empty = table.source ? `No ${table.noun} matches these filters.` : "This dataset has no cameras.";
    this.empty.hidden = !table.isSorted || Boolean(table.total && table.source);
    setText(this.empty, empty);
    this.layOut();
  }

  layOut() {
    const { table, element } = this;
    if (!element.clientWidth || !table.tileWidth) return;
    const [first] = this.inSight;
    const columns = Math.max(1, Math.floor((element.clientWidth + TILE_GAP) / (table.tileWidth + TILE_GAP)));
    const width = (element.clientWidth - 4 + TILE_GAP) / columns - TILE_GAP;
    const rowHeight = Math.round(width / table.aspect) + CAPTION_HEIGHT + TILE_GAP;
    const isResized = columns !== this.columns || rowHeight !== this.rowHeight;
    Object.assign(this, { columns, width, rowHeight });
    this.canvas.style.height = `${table.source ? Math.ceil(table.total / columns) * rowHeight : 0}px`;
    this.canvas.style.setProperty("--tile", `${width}px`);
    this.canvas.style.setProperty("--picture", `${rowHeight - CAPTION_HEIGHT - TILE_GAP}px`);
    if (isResized) element.scrollTop = Math.floor(first / columns) * rowHeight;
    if (this.needsScroll) this.scrollToCursor();
    this.needsScroll = false;
    this.pictures.use(table.source, table.pictureWidth);
    this.place();
    this.requestPictures();
  }

  /** Makes a tile for each position in sight or nearly so, and asks for the rows that are lacking. */
  place() {
    const { table, columns, tiles } = this;
    const [first, last] = this.inSight;
    const positions = table.source
      ? range(Math.max(first - columns, 0), Math.min(last + columns, table.total - 1))
      : [];
    for (const [position, tile] of tiles) {
      if (position >= positions[0] && position <= positions.at(-1)) continue;
      tile.element.remove();
      tiles.delete(position);
    }
    for (const position of positions) {
      if (!tiles.has(position)) tiles.set(position, new Tile(position, this));
      const tile = tiles.get(position);
      const [left, top] = [
        (position % columns) * (this.width + TILE_GAP),
        Math.floor(position / columns) * this.rowHeight,
      ];
      tile.element.style.translate = `${left + 2}px ${top + 2}px`;
      tile.show(this.rowAt(position), position === this.cursor);
      if (!tile.element.isConnected) this.canvas.append(tile.element);
    }
    const margin = Math.min(this.screenful, (MAX_ROWS - positions.length) >> 1);
    const needed = [Math.max(first - (margin >> 1), 0), Math.min(last + (margin >> 1), table.total - 1)];
    const request = { kind: "rows", first: Math.max(first - margin, 0), last: last + margin };
    if (
      positions.length &&
      !needed.every((each) => this.rowAt(each)) &&
      String([request.first, request.last]) !== this.asked
    ) {
      this.asked = String([request.first, request.last]);
      this.model.send_msg(request);
    }
    this.onCursor();
  }

  rowAt(position) {
    return this.table.rows[position - this.table.first];
  }

  /** First those in sight. Once they have all come, the next screen and the last one. */
  requestPictures() {
    const [first, last] = this.inSight;
    const wanted = (positions) =>
      positions.flatMap((position) => {
        const row = this.rowAt(position);
        return row ? [[row.episode, row.frame]] : [];
      });
    const inSight = wanted(range(first, last));
    const isFilled = inSight.length > last - first && inSight.every((each) => this.pictures.get(...each));
    const around = [...range(last + 1, last + this.screenful), ...range(first - this.columns, first - 1)];
    this.pictures.request("tiles", isFilled ? wanted(around) : inSight);
  }

  paint() {
    for (const tile of this.tiles.values()) tile.paint();
    if (!this.scrollTimer) this.requestPictures();
  }

  onScroll() {
    this.place();
    clearTimeout(this.scrollTimer);
    this.scrollTimer = setTimeout(() => {
      this.scrollTimer = null;
      this.requestPictures();
    }, SCROLL_REST_MS);
  }

  /** The pointer has moved on this tile. */
  pointAt(position) {
    const isNew = position !== this.cursor;
    [this.cursor, this.isPointed] = [position, true];
    if (isNew) this.place();
  }

  moveBy(steps) {
    const [first, last] = this.inSight;
    const from = this.cursor < first || this.cursor > last ? first - Math.sign(steps) : this.cursor;
    [this.cursor, this.isPointed] = [clamp(from + steps, 0, Math.max(this.table.total - 1, 0)), false];
    this.scrollToCursor();
    this.place();
  }

  scrollToCursor() {
    const { element, rowHeight } = this;
    const top = Math.floor(this.cursor / this.columns) * rowHeight;
    element.scrollTop = clamp(element.scrollTop, top + rowHeight - element.clientHeight, top);
  }
}
