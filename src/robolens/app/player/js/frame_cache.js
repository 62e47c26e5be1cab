// A bounded cache of frames: many as JPEG bytes, and the few around the playhead decoded.

const MAX_BYTES = 48 << 20;
const ENTRY_BYTES = 512;
const MAX_DECODED = 10;

export class FrameCache {
  /** `onDecoded` is called whenever another frame can be painted. */
  constructor(onDecoded) {
    this.onDecoded = onDecoded;
    this.entries = new Map(); // least recently used first
    this.decoded = new Set();
    this.bytes = 0;
  }

  /** An entry has `files` (JPEG bytes, or why there are none), and `sizes` unless they are in full. */
  get(clip, frame) {
    return this.entries.get(`${clip}/${frame}`);
  }

  /** Stores the answer to a `pictures` message. */
  add({ clip, frames, jpegs, sizes, legends }) {
    let offset = 0;
    for (const [frame, lengths] of frames) {
      const start = offset;
      const files = lengths.map((length) => {
        if (typeof length === "string") return length;
        offset += length;
        return jpegs.slice(offset - length, offset);
      });
      const key = `${clip}/${frame}`;
      const entry = { key, clip, frame, files, sizes, legends, bytes: offset - start + ENTRY_BYTES };
      this.remove(this.entries.get(key));
      this.entries.set(key, entry);
      this.bytes += entry.bytes;
    }
    for (const entry of this.entries.values()) {
      if (this.bytes <= MAX_BYTES) break;
      this.remove(entry);
    }
  }

  /** The entry if it can be painted now. Otherwise its decoding starts, if it has arrived. */
  ready(clip, frame) {
    const entry = this.get(clip, frame);
    if (!entry) return null;
    this.entries.delete(entry.key);
    this.entries.set(entry.key, entry);
    if (!this.decoded.delete(entry)) this.decode(entry);
    this.decoded.add(entry);
    if (this.decoded.size > MAX_DECODED) this.undecode(this.decoded.values().next().value);
    return entry.pictures ? entry : null;
  }

  /** Forgets all frames but those of `clips`. */
  keepOnly(clips) {
    for (const entry of this.entries.values()) {
      if (!clips.includes(entry.clip)) this.remove(entry);
    }
  }

  async decode(entry) {
    const pictures = await Promise.all(entry.files.map(decodeJpeg));
    if (!this.decoded.has(entry) || entry.pictures) return closeAll(pictures);
    entry.pictures = pictures;
    this.onDecoded();
  }

  undecode(entry) {
    closeAll(entry.pictures ?? []);
    entry.pictures = null;
    this.decoded.delete(entry);
  }

  remove(entry) {
    if (!entry) return;
    this.undecode(entry);
    this.entries.delete(entry.key);
    this.bytes -= entry.bytes;
  }
}

function decodeJpeg(file) {
  if (typeof file === "string") return file;
  const failed = () => "The browser could not show this picture.";
  return createImageBitmap(new Blob([file], { type: "image/jpeg" })).catch(failed);
}

function closeAll(pictures) {
  for (const picture of pictures) picture.close?.();
}
