// What a row of the queue says about its episode, in the table and on a tile.

/** Where it comes from, its task, and whether it is recorded as failed. */
export function aboutRow({ origin, task, success }) {
  return [origin, task, success === false && "failed"].filter(Boolean).join(" · ");
}

/** The `text` and the `icon` for its trim, new task text and note; null if it has none. */
export function extrasOf({ trim, newTask, note }) {
  const lines = [trim && `Trimmed to frames ${trim[0]}–${trim[1]}`, newTask && `New task: ${newTask}`, note];
  const text = lines.filter(Boolean).join("\n");
  return text ? { text, icon: note ? "note" : trim ? "trim" : "edit" } : null;
}
