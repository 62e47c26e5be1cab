// Sends commands to Python, and says so when they go unanswered, as when the server has stopped.

import { h } from "../../player/js/dom.js";

const ANSWER_MS = 4000;
const SILENCE = "The server is not answering. What the page does not show as saved has not been saved.";

export function commandLine(model) {
  const notice = h("p.silence", { role: "alert", hidden: "" }, SILENCE);
  const wait = () => setTimeout(() => notice.removeAttribute("hidden"), ANSWER_MS);
  let timer = null;
  let sent = 0;
  model.on("msg:custom", ({ kind, serial }) => {
    if (kind !== "command") return;
    clearTimeout(timer);
    timer = serial < sent ? wait() : null; // an earlier command's answer says nothing of a later one
    notice.hidden = true;
  });
  const command = (name, given = {}) => {
    timer ??= wait();
    model.send_msg({ kind: "command", name, arguments: given, serial: ++sent });
  };
  return { command, notice };
}
