// One episode: its picture, which follows the pointer through the episode, its reasons and its verdict.

import { clamp, h, icon, setText } from "../../../player/js/dom.js";
import { aboutRow, extrasOf } from "../../review/js/row_text.js";

const SCRUB_STEPS = 20;
const SCRUB_AFTER_MS = 250; // a pointer that only crosses a tile leaves its picture alone

export class Tile {
  constructor(position, grid) {
    Object.assign(this, { position, grid, row: null, scrubbed: null, frame: null });
    const { tileActions } = grid;
    const act = (run) => (event) => {
      event.stopPropagation();
      grid.pointAt(position);
      if (this.row) run(event);
      this.element.closest(".root").focus({ preventScroll: true });
    };
    this.image = h("img", { alt: "", draggable: "false", hidden: "" });
    this.notice = h("p.notice");
    this.region = h("i.region", { hidden: "" });
    this.progress = h("i.scrub", { hidden: "" });
    this.box = h("input", { type: "checkbox", tabindex: -1 });
    const select = act((event) => {
      event.preventDefault();
      tileActions.select(this, event.shiftKey);
    });
    const open = act((event) =>
      event.shiftKey || event.ctrlKey || event.metaKey
        ? tileActions.select(this, event.shiftKey)
        : tileActions.play(this),
    );
    const like = h(
      "button.like",
      { tabindex: -1, title: "More like this (M)", onclick: act(() => tileActions.sortByLikeness(this)) },
      "More like this",
    );
    this.verdict = h("span.stamp");
    this.picture = h("div.picture", { onclick: open }, this.image, this.notice, this.region, this.progress);
    this.picture.append(h("label.pick", { onclick: select }, this.box), like, this.verdict);
    this.picture.addEventListener("pointermove", (event) => this.onPointer(event));
    this.picture.addEventListener("pointerleave", () => this.scrubTo(null));
    this.caption = h("div.caption");
    this.openReason = (label) => act(() => tileActions.playReason(this, label));
    this.element = h("div.tile", { role: "listitem" }, this.picture, this.caption);
    // The keys follow the pointer, through scrolling too, until they are used to move.
    const follow = (event) =>
      (grid.isPointed || event.movementX || event.movementY) && grid.pointAt(position);
    for (const type of ["pointerenter", "pointermove"]) this.element.addEventListener(type, follow);
  }

  /** Whether it shows the picture that it is meant to, or says why there is none. */
  get isPainted() {
    return Boolean(this.row && this.grid.pictures.get(this.row.episode, this.row.frame));
  }

  show(row, isCurrent) {
    this.element.setAttribute("aria-current", isCurrent);
    const signature = JSON.stringify([row, this.grid.pictures.source, this.grid.pictures.width]);
    if (signature === this.signature) return;
    const isOther = row?.episode !== this.row?.episode;
    // One episode's picture must never stand over another's number.
    if (isOther) [this.image.hidden, this.frame, this.scrubbed] = [true, null, null];
    else if (row?.verdict !== this.row?.verdict) this.changedAt = performance.now();
    Object.assign(this, { row, signature });
    this.element.toggleAttribute("data-empty", !row);
    if (!row) return this.caption.replaceChildren();
    const { episode, verdict, published, selected, flagged, reasons, value } = row;
    const extras = extrasOf(row);
    Object.assign(this.element.dataset, { tile: episode, verdict: verdict ?? "", flagged, selected });
    this.box.checked = selected;
    this.box.setAttribute("aria-label", `Select episode ${episode}`);
    this.verdict.className = `stamp ${verdict ?? ""}`;
    this.verdict.hidden = !(verdict || published || extras);
    this.verdict.title = extras?.text ?? "";
    this.verdict.replaceChildren(
      extras ? icon(extras.icon) : "",
      verdict ?? (published ? `Publisher: ${published}` : ""),
    );
    const chips = reasons.map(([label, severity, title]) =>
      h(`button.chip.${severity}`, { title, tabindex: -1, onclick: this.openReason(label) }, label),
    );
    const more =
      chips.length > 1 &&
      h(
        "span.more",
        {
          title: reasons
            .slice(1)
            .map(([label]) => label)
            .join(", "),
        },
        `+${chips.length - 1}`,
      );
    this.caption.replaceChildren(
      h("b", { title: aboutRow(row) }, episode),
      chips[0] ?? "",
      more || "",
      h("span.value", {}, value),
    );
    this.paint();
  }

  paint() {
    const { row, image } = this;
    if (!row) return;
    const { pictures } = this.grid;
    const scrubbed = this.scrubbed === null ? null : pictures.get(row.episode, this.scrubbed);
    if (this.scrubbed !== null && !scrubbed && this.frame !== null) return; // the last one stays meanwhile
    const picture = scrubbed ?? pictures.get(row.episode, row.frame);
    this.picture.classList.toggle("waiting", !picture);
    if (!picture) return;
    if (picture.url && image.src !== picture.url) image.src = picture.url;
    [image.hidden, this.frame] = [!picture.url, picture.frame ?? null];
    image.dataset.frame = picture.frame ?? "";
    setText(this.notice, picture.missing ? "No picture" : "");
    this.picture.title = picture.missing ?? "";
    this.progress.hidden = !scrubbed?.url;
    this.progress.style.width = `${(100 * picture.frame) / Math.max(row.length - 1, 1)}%`;
    const region = row.regions.find(([frame]) => frame === picture.frame)?.[1];
    this.region.hidden = !region;
    const [left, top, right, bottom] = (region ?? []).map((share) => 100 * share);
    if (region) this.region.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  }

  onPointer({ clientX, movementX, movementY, target }) {
    if (!this.row || !(movementX || movementY)) return;
    this.enteredAt ??= performance.now();
    if (target.closest("button, label") || performance.now() - this.enteredAt < SCRUB_AFTER_MS) return;
    const { left, width } = this.picture.getBoundingClientRect();
    const step = Math.round((SCRUB_STEPS * (clientX - left)) / width);
    this.scrubTo(clamp(step, 0, SCRUB_STEPS));
  }

  scrubTo(step) {
    if (step === null) this.enteredAt = null;
    if (!this.row) return;
    const frameAt = (each) => Math.round((each * (this.row.length - 1)) / SCRUB_STEPS);
    this.scrubbed = step === null ? null : frameAt(step);
    const near = [0, 1, -1, 2, -2].map((by) => step + by).filter((each) => each >= 0 && each <= SCRUB_STEPS);
    if (step !== null)
      this.grid.pictures.request(
        "scrub",
        near.map((each) => [this.row.episode, frameAt(each)]),
      );
    this.paint();
  }
}
