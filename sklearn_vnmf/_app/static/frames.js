// The frame times and the JPEG frames of the recordings, with prefetching.

import { iterJsonLines, sendRequest } from "./api.js";

const MAX_CACHED_FRAMES = 2000; // Besides the requested ones.
const MAX_DOWNLOAD_LAG = 30; // Frames by which a download may trail a missing frame.

const edgeRequests = new Map();

/** Return the start time of each frame of a recording, followed by the end of the last. */
export function loadEdges(recording) {
  if (!edgeRequests.has(recording)) {
    const request = sendRequest(`edges/${recording}`).then(
      async (response) => new Float64Array(await response.arrayBuffer()),
    );
    request.catch(() => edgeRequests.delete(recording));
    edgeRequests.set(recording, request);
  }
  return edgeRequests.get(recording);
}

export const clearEdges = () => edgeRequests.clear();

/** Return the index of the frame that is displayed at `time`. */
export function findFrame(edges, time) {
  let [low, high] = [0, edges.length - 2];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edges[middle] <= time) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Return the range of the frames that are displayed from `start` to `end` seconds. */
export const makeRange = (recording, edges, start, end) => ({
  recording,
  start: findFrame(edges, start),
  stop: findFrame(edges, end) + 1,
});

const containsFrame = (range, recording, index) =>
  range.recording === recording && range.start <= index && index < range.stop;

/** Downloads ranges of frames, one at a time, in the order of their priority. */
export class FrameCache {
  #frames = new Map();
  #ranges = [];
  #failures = [];
  #download = null;

  getFrame(recording, index) {
    return this.#frames.get(`${recording}/${index}`);
  }

  getError(recording, index) {
    return this.#failures.find((range) => containsFrame(range, recording, index))?.message;
  }

  /** Replace the requested ranges, and retry those that failed. */
  requestRanges(ranges) {
    this.#ranges = ranges;
    this.#failures = [];
    for (const [key, { recording, index }] of this.#frames) {
      if (this.#frames.size <= MAX_CACHED_FRAMES) break;
      if (!ranges.some((range) => containsFrame(range, recording, index))) this.#frames.delete(key);
    }
    this.#downloadNextRange();
  }

  #findMissingRange() {
    for (const { recording, start, stop } of this.#ranges) {
      const isMissing = (i) => !this.getFrame(recording, i) && !this.getError(recording, i);
      let first = start;
      while (first < stop && !isMissing(first)) first++;
      let last = first;
      while (last < stop && isMissing(last)) last++;
      if (first < last) return { recording, start: first, stop: last };
    }
    return null;
  }

  async #downloadNextRange() {
    const range = this.#findMissingRange();
    const active = this.#download;
    const isArriving = active && range && containsFrame(active, range.recording, range.start);
    if (!range || (isArriving && range.start - active.start < MAX_DOWNLOAD_LAG)) return;
    active?.controller.abort();
    const download = (this.#download = { ...range, controller: new AbortController() });
    const { signal } = download.controller;
    const { recording, start, stop } = range;
    try {
      const path = `frames/${recording}/${start}/${stop}`;
      for await (const { index, jpeg, circle } of iterJsonLines(path, signal)) {
        const image = new Blob([Uint8Array.fromBase64(jpeg)], { type: "image/jpeg" });
        this.#frames.set(`${recording}/${index}`, { recording, index, image, circle });
        download.start = index + 1;
      }
    } catch (error) {
      if (!signal.aborted) this.#failures.push({ ...download, message: error.message });
    }
    if (signal.aborted) return;
    this.#download = null;
    this.#downloadNextRange();
  }
}
