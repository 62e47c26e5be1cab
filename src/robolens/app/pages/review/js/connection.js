// Sends commands to Python, and says so when they go unanswered, as when the server has stopped.

import { h } from "../../../player/js/dom.js";

const ANSWER_MS = 4000;
const PING_MS = 1000;
const NO_ANSWER = "The server is not answering. What the page does not show as saved has not been saved.";

export function connect(model) {
  const notice = h("p.no-answer", { role: "alert", hidden: "" }, NO_ANSWER);
  const wait = () => setTimeout(() => notice.removeAttribute("hidden"), ANSWER_MS);
  let timer = null;
  let sent = 0;
  let pinged = -Infinity;
  const sender = Math.random().toString(36).slice(2); // one component can be shown in several places
  model.on("msg:custom", ({ kind, serial }) => {
    if (kind !== "command" && kind !== "ping") return;
    clearTimeout(timer);
    timer = serial < sent ? wait() : null; // an earlier command's answer says nothing of a later one
    notice.hidden = true;
  });
  /** Returns the id that Python's reply will have. */
  const command = (name, given = {}) => {
    timer ??= wait();
    const id = `${sender}/${++sent}`;
    model.send_msg({ kind: "command", name, arguments: given, serial: sent, id });
    return id;
  };
  /** Asks for an answer and nothing else, while the page waits for something other than a command. */
  const ping = () => {
    if (timer !== null || performance.now() - pinged < PING_MS) return;
    [timer, pinged] = [wait(), performance.now()];
    model.send_msg({ kind: "ping", serial: ++sent });
  };
  return { command, ping, notice };
}
