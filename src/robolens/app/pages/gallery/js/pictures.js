// The thumbnails that the browser holds, and the requests for those that it lacks.

const MAX_HELD = 2000;

export class Pictures {
  constructor(model, onArrived) {
    Object.assign(this, { model, onArrived, held: new Map(), asked: {}, source: null, width: 0 });
    this.view = Math.random().toString(36).slice(2); // one component can be shown in several places
  }

  /** Sets which pictures are meant, and their width in pixels. */
  use(source, width) {
    if (source !== this.source || width !== this.width) this.asked = {};
    Object.assign(this, { source, width });
  }

  /** `{ url, frame }`, or `{ missing }` with the reason, or undefined while it has not come. */
  get(episode, frame) {
    const key = pictureKey(this, episode, frame);
    const picture = this.held.get(key);
    if (picture && this.held.delete(key)) this.held.set(key, picture); // the oldest go first
    return picture;
  }

  /** Asks for those of `wanted`, each `[episode, frame]`, that are lacking. It replaces the lane's last request. */
  request(lane, wanted) {
    const lacking = wanted.filter((each) => !this.held.has(pictureKey(this, ...each)));
    if (!this.source || lacking.every((each) => this.asked[lane]?.has(String(each)))) return;
    this.asked[lane] = new Set(lacking.map(String));
    const { view, source, width } = this;
    this.model.send_msg({ kind: "pictures", view, lane, source, width, wanted: lacking });
  }

  receive(answer) {
    if (answer.view !== this.view) return;
    let start = 0;
    for (const [episode, asked, frame, size] of answer.pictures) {
      const key = pictureKey(answer, episode, asked);
      this.forget(key);
      for (const lane of Object.values(this.asked)) lane.delete(String([episode, asked]));
      if (typeof size === "string") {
        this.held.set(key, { missing: size });
        continue;
      }
      const jpeg = new Blob([answer.jpegs.slice(start, start + size)], { type: "image/jpeg" });
      this.held.set(key, { url: URL.createObjectURL(jpeg), frame });
      start += size;
    }
    for (const key of this.held.keys()) {
      if (this.held.size <= MAX_HELD) break;
      this.forget(key);
    }
    this.onArrived();
  }

  clear() {
    for (const key of this.held.keys()) this.forget(key);
  }

  forget(key) {
    URL.revokeObjectURL(this.held.get(key)?.url);
    this.held.delete(key);
  }
}

function pictureKey({ source, width }, episode, frame) {
  return `${source} ${width} ${episode} ${frame}`;
}
