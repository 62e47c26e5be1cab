// Sends commands to Python, and says so when they go unanswered, as when the server has stopped.

import { h } from "../../player/js/dom.js";

const ANSWER_MS = 4000;
const SILENCE = "The server is not answering. What the page does not show as saved has not been saved.";

export function commandLine(model) {
  const notice = h("p.silence", { role: "alert", hidden: "" }, SILENCE);
  let timer = null;
  model.on("msg:custom", ({ kind }) => {
    if (kind !== "command") return;
    clearTimeout(timer);
    timer = null;
    notice.hidden = true;
  });
  const command = (name, given = {}) => {
    timer ??= setTimeout(() => notice.removeAttribute("hidden"), ANSWER_MS);
    model.send_msg({ kind: "command", name, arguments: given });
  };
  return { command, notice };
}
