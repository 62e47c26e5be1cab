// The cameras: one canvas each, painted together.

import { clamp, h, range, setText } from "./dom.js";

const GAP = 4;
const HEIGHT_SHARE = { blank: 0.11, least: 0.29, usual: 0.38, most: 0.43, enlarged: 0.7 };
const THUMBNAIL_SHARE = 0.16;
const REGION_STROKES = [
  ["rgb(0 0 0 / 55%)", 4],
  ["#ffc233", 2],
];
const SIZE_STEP = 32; // so that a small change of layout doesn't outdate the cache

export class CameraGrid {
  constructor(onResized) {
    this.onResized = onResized;
    this.element = h("div.cameras");
    this.tiles = [];
    this.bands = [];
    this.sizes = [];
    this.aspect = 4 / 3;
    this.enlarged = null;
    this.room = { width: 0, height: 0, spare: 0, least: 0, alone: false };
  }

  /** Empties the canvases for another clip, so that no picture of the last one passes for its own. */
  setCameras(cameras) {
    const signature = JSON.stringify(cameras);
    if (signature !== this.signature) {
      if (cameras.length !== this.tiles.length) [this.enlarged, this.room.least] = [null, Infinity];
      this.signature = signature;
      this.tiles = cameras.map((camera, index) => cameraTile(camera, () => this.enlarge(index)));
      this.element.replaceChildren(...this.tiles.map((tile) => tile.element));
    }
    for (const { canvas, notice } of this.tiles) {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      canvas.removeAttribute("data-frame");
      setText(notice, "");
    }
    this.element.hidden = !cameras.length;
    this.painted = null;
    this.hasShown = false;
    this.sizes = [];
    this.arrange();
  }

  /** Sets the findings, some of which have a region to mark. They show from the next paint. */
  setBands(bands) {
    const marked = bands.filter((band) => band.region);
    this.isStale ||= JSON.stringify(marked) !== JSON.stringify(this.bands);
    this.bands = marked;
  }

  markRegions({ key, canvas }, frame) {
    const isHere = ({ region, frames }) =>
      key === region.beside || (key === region.camera && frame >= frames[0] && frame <= frames[1]);
    const regions = this.bands.filter(isHere).map(({ region }) => region.edges);
    const context = canvas.getContext("2d");
    const [width, height] = [canvas.width - 4, canvas.height - 4];
    canvas.toggleAttribute("data-marked", regions.length > 0);
    for (const [left, top, right, bottom] of regions) {
      for (const [strokeStyle, lineWidth] of REGION_STROKES) {
        Object.assign(context, { strokeStyle, lineWidth });
        context.strokeRect(
          2 + left * width,
          2 + top * height,
          (right - left) * width,
          (bottom - top) * height,
        );
      }
    }
  }

  paint(entry) {
    if (entry === this.painted && !this.isStale) return;
    [this.painted, this.isStale] = [entry, false];
    entry.pictures.forEach((picture, index) => {
      const { canvas, notice, legend } = this.tiles[index];
      const missing = typeof picture === "string";
      if (missing) {
        canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      } else {
        if (canvas.width !== picture.width) canvas.width = picture.width;
        if (canvas.height !== picture.height) canvas.height = picture.height;
        canvas.getContext("2d").drawImage(picture, 0, 0);
        this.markRegions(this.tiles[index], entry.frame);
      }
      canvas.dataset.frame = entry.frame;
      canvas.toggleAttribute("data-missing", missing);
      setText(notice, missing ? picture : "");
      setText(legend, entry.legends[index]);
      legend.hidden = !entry.legends[index];
    });
    this.fitTo(entry.pictures.find((picture) => typeof picture !== "string"));
  }

  /** Dims the pictures, after a moment, while they are not yet those of the playhead. */
  setWaiting(waiting) {
    this.element.classList.toggle("waiting", waiting);
  }

  enlarge(index) {
    this.enlarged = index === this.enlarged || !this.tiles[index] ? null : index;
    this.arrange();
    this.onResized();
  }

  fitTo(picture) {
    const aspect = picture ? picture.width / picture.height : this.aspect;
    // The grid shrinks only for a clip that has shown nothing yet, or it would jump at each gap.
    const blank = !picture && !this.hasShown;
    this.hasShown = !blank;
    if (Math.abs(aspect / this.aspect - 1) < 0.03 && blank === this.blank) return;
    Object.assign(this, { aspect, blank });
    this.arrange();
  }

  maxHeight(fullRowHeight) {
    const { height, spare, least, alone } = this.room;
    if (alone) return Math.max(spare, height * HEIGHT_SHARE.least);
    if (this.enlarged !== null) return height * HEIGHT_SHARE.enlarged;
    if (this.blank) return height * HEIGHT_SHARE.blank;
    // A row that nearly fills the width may be a little taller, so that it does.
    const share = fullRowHeight < height * HEIGHT_SHARE.most ? HEIGHT_SHARE.most : HEIGHT_SHARE.usual;
    return clamp(least, height * HEIGHT_SHARE.least, height * share);
  }

  /** `room` is the player's size, with the height that its plots can `spare`, and whether it has none. */
  arrange(room = this.room) {
    // The cameras give way to the plots, but don't grow back with each episode: the layout would jump.
    const least = room.height === this.room.height ? this.room.least : Infinity;
    this.room = { ...room, least: Math.min(least, room.spare) };
    const { width } = room;
    const count = this.tiles.length;
    if (!count || !width) return;
    const enlarged = this.enlarged !== null;
    const tileWidth = (width - GAP * (count - 1)) / count;
    const height = this.maxHeight(tileWidth / this.aspect);
    const aspect = this.blank ? tileWidth / height : this.aspect;
    const side = enlarged && count > 1 ? width * THUMBNAIL_SHARE : 0;
    const boxes = bestGrid(enlarged ? 1 : count, 0, width - side, height, aspect);
    if (side) {
      const thumbnails = bestGrid(count - 1, width - side + GAP, side - GAP, boxes[0].height, aspect);
      boxes.unshift(...thumbnails.splice(0, this.enlarged));
      boxes.push(...thumbnails);
    }
    this.element.style.height = `${Math.max(...boxes.map((box) => box.top + box.height))}px`;
    boxes.forEach((box, index) => {
      for (const [edge, pixels] of Object.entries(box)) this.tiles[index].element.style[edge] = `${pixels}px`;
    });
    const sent = (pixels) => Math.ceil((pixels * devicePixelRatio) / SIZE_STEP) * SIZE_STEP;
    this.sizes = boxes.map((box) => [sent(box.width), sent(box.width / this.aspect)]);
  }
}

function cameraTile({ key, caption }, onclick) {
  const canvas = h("canvas", { role: "img", "aria-label": key });
  const notice = h("p.notice");
  const legend = h("span.depth", { hidden: "", title: "Depth, from near to far" });
  const element = h("figure.camera", { onclick }, canvas, notice, h("figcaption", {}, caption, legend));
  return { key, element, canvas, notice, legend };
}

/** `count` boxes of one shape, as large as fit, centred in the `width` that starts at `left`. */
function bestGrid(count, left, width, height, aspect) {
  const widthWith = (columns) => {
    const rows = Math.ceil(count / columns);
    return Math.min((width - GAP * (columns - 1)) / columns, ((height - GAP * (rows - 1)) / rows) * aspect);
  };
  const columns = range(1, count).reduce((best, each) => (widthWith(each) >= widthWith(best) ? each : best));
  const box = { width: Math.floor(widthWith(columns)), height: Math.floor(widthWith(columns) / aspect) };
  const start = left + (width - columns * (box.width + GAP) + GAP) / 2;
  return range(0, count - 1).map((index) => ({
    ...box,
    left: Math.round(start + (index % columns) * (box.width + GAP)),
    top: Math.floor(index / columns) * (box.height + GAP),
  }));
}
