// Bokeh builds new views asynchronously, and a change that reaches a half-built widget throws and loses the
// rest of its patch. Results come in at any moment, so each patch waits until the last one's views are built.
// biome-ignore lint/correctness/noUnusedVariables: Python appends the call
function queuePatches(target) {
  const MAX_WAIT_MS = 5000;
  const apply = target.apply_json_patch;
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  let queue = Promise.resolve();
  let shown = false;
  let stuck = false;

  async function built(doc) {
    for (let waited = 0; !shown && !doc.is_idle && waited < MAX_WAIT_MS; waited += 20) await pause(20);
    shown = true;
    if (stuck) return;
    const ready = Promise.allSettled(doc.roots().map((root) => window.Bokeh.index.get(root)?.ready));
    // A view that never gets ready must cost one wait, and not one for every patch.
    stuck = await Promise.race([ready.then(() => false), pause(MAX_WAIT_MS).then(() => true)]);
    ready.then(() => {
      stuck = false;
    });
  }

  target.apply_json_patch = function (...patch) {
    queue = queue
      .then(() => built(this))
      .then(() => apply.apply(this, patch))
      .catch(reportError);
  };
}
