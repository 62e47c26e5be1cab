// Runs in the page before its own scripts, and times an input event to the paint that answers it.

const everywhere = (root, selector) => [
  ...root.querySelectorAll(selector),
  ...[...root.querySelectorAll("*")].flatMap((each) =>
    each.shadowRoot ? everywhere(each.shadowRoot, selector) : [],
  ),
];
const nextFrame = () => new Promise(requestAnimationFrame);
// A task that is queued during an animation frame runs once that frame has been painted.
const afterPaint = () => new Promise((resolve) => setTimeout(resolve));

/** Each gives a test of whether the page has caught up with the input that comes next. */
const CAUGHT_UP = {
  player() {
    const cameras = everywhere(document, "canvas[role=img]");
    const [timeline] = everywhere(document, "[role=slider]");
    const before = cameras[0].dataset.frame;
    return () =>
      cameras.every(({ dataset: { frame } }) => frame !== before && frame === timeline.ariaValueNow);
  },
  baseline() {
    const models = [...window.Bokeh.documents[0].all_models];
    const slider = models.find(({ type }) => type === "Slider");
    const cursors = models.filter(({ type }) => type === "Span");
    const panes = everywhere(document, "img").map((image) => [image.getRootNode(), image.src]);
    const renewed = ([pane, before]) => {
      const image = pane.querySelector("img");
      return image?.complete && image.src !== before;
    };
    return () => panes.every(renewed) && cursors.every(({ location }) => location === slider.value);
  },
};

/** Sets `window.latency` to a promise of the milliseconds from the next key or press to its paint. */
window.timeNextInput = (way) => {
  const caughtUp = CAUGHT_UP[way]();
  const listening = new AbortController();
  window.latency = new Promise((resolve) => {
    const time = async ({ timeStamp }) => {
      listening.abort();
      do await nextFrame();
      while (!caughtUp());
      await afterPaint();
      resolve(performance.now() - timeStamp);
    };
    for (const name of ["keydown", "pointerdown"]) {
      window.addEventListener(name, time, { capture: true, signal: listening.signal });
    }
  });
};

/** Sets `window.played` to a promise of how many frames are painted in the `seconds` after the next key. */
window.countFrames = (seconds) => {
  const [camera] = everywhere(document, "canvas[role=img]");
  window.played = new Promise((resolve) => {
    const count = async ({ timeStamp }) => {
      const seen = new Set([camera.dataset.frame]);
      while ((await nextFrame()) < timeStamp + seconds * 1000) seen.add(camera.dataset.frame);
      resolve(seen.size - 1);
    };
    window.addEventListener("keydown", count, { capture: true, once: true });
  });
};
