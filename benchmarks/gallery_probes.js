// Runs in the page, for benchmarks/gallery.py.

const deepAll = (selector, root = document) => [
  ...root.querySelectorAll(selector),
  ...[...root.querySelectorAll("*")].flatMap((each) =>
    each.shadowRoot ? deepAll(selector, each.shadowRoot) : [],
  ),
];

const nextFrame = () => new Promise(requestAnimationFrame);
const pause = () => new Promise((resume) => setTimeout(resume, 15));

/** Resolves once every tile in sight has its picture. */
const whenFilled = async () => {
  let [clickedAt, tilesAt, scroller] = [performance.now(), null, window.scroller];
  document.addEventListener("pointerdown", () => Object.assign(window, { clickedAt: performance.now() }), {
    once: true,
    capture: true,
  });
  for (;;) {
    await pause();
    scroller ??= deepAll(".scroller")[0];
    const { top, bottom } = scroller?.getBoundingClientRect() ?? {};
    const tiles = [...(scroller?.querySelectorAll(".tile") ?? [])].filter((tile) => {
      const box = tile.getBoundingClientRect();
      return box.bottom > top && box.top < bottom;
    });
    if (!tiles.length) continue;
    tilesAt ??= performance.now();
    const images = tiles.map((tile) => tile.querySelector(".picture:not(.waiting) img:not([hidden])"));
    if (!images.every((image) => image?.complete)) continue;
    clickedAt = window.clickedAt ?? clickedAt;
    const shown = tiles.map((tile, at) => [Number(tile.dataset.tile), Number(images[at].dataset.frame)]);
    return { fromTiles: performance.now() - tilesAt, fromClick: performance.now() - clickedAt, tiles: shown };
  }
};

/** The 95th percentile of the frames' times while scrolling, and the median time to fill after a jump. */
window.scrollAround = async () => {
  const [scroller] = deepAll(".scroller");
  const [frames, jumps] = [[], []];
  window.scroller = scroller;
  for (let step = 0, before = await nextFrame(); step < 300; step++) {
    scroller.scrollTop += 40;
    const now = await nextFrame();
    frames.push(now - before);
    before = now;
  }
  for (const share of [0.95, 0.6, 0.8, 0.7, 0.88]) {
    const started = performance.now();
    scroller.scrollTop = share * scroller.scrollHeight;
    await nextFrame();
    await whenFilled();
    jumps.push(performance.now() - started);
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  const at = (values, share) => values.sort((a, b) => a - b)[Math.floor(share * values.length)];
  return { frame: at(frames, 0.95), jump: at(jumps, 0.5) };
};

Object.assign(window, { deepAll, whenFilled });
