// Plays the server's frames on a canvas, each at the time that the file gives it.

import { clamp, formatTime, getElement, setText } from "./dom.js";
import { FrameCache, findFrame, loadEdges, makeRange } from "./frames.js";

const READ_AHEAD_SECONDS = 8;
const READ_BEHIND_SECONDS = 1;
const MAX_TICK_SECONDS = 0.25; // A longer pause, as in a hidden tab, skips no frames.
const LOADING_DELAY_MS = 250;
const ZOOM_FACTORS = [1, 2, 4];
const CIRCLE_STROKES = [
  ["#0009", 4],
  ["#4de1ff", 2],
];

/** Fit `bitmap` to the canvas, magnify it around the relative `centre`, and mark `circle`. */
function drawImage(canvas, bitmap, { circle, zoom, centre }) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const scale = zoom * Math.min(canvas.width / bitmap.width, canvas.height / bitmap.height);
  const [width, height] = [scale * bitmap.width, scale * bitmap.height];
  const findOffset = (canvasSize, size, fraction) =>
    size < canvasSize
      ? (canvasSize - size) / 2
      : clamp(canvasSize / 2 - fraction * size, canvasSize - size, 0);
  const context = canvas.getContext("2d");
  context.translate(
    findOffset(canvas.width, width, centre[0]),
    findOffset(canvas.height, height, centre[1]),
  );
  context.drawImage(bitmap, 0, 0, width, height);
  if (circle) drawCircle(context, ...circle.map((value) => scale * value));
}

function drawCircle(context, x, y, radius) {
  const dotRadius = 2 * devicePixelRatio; // The dot tells touching subjects apart.
  for (const size of [radius, dotRadius]) {
    context.moveTo(x + size, y);
    context.arc(x, y, size, 0, 2 * Math.PI);
  }
  for (const [color, lineWidth] of CIRCLE_STROKES) {
    context.strokeStyle = color;
    context.lineWidth = lineWidth * devicePixelRatio;
    context.stroke();
  }
}

export class Player {
  recording = null;
  edges = null;
  time = 0;
  speed = 1;
  isPlaying = true;
  contextSeconds = 1;
  /** The frame on the canvas, which may trail `time`. */
  displayedFrame = null;

  #cache = new FrameCache();
  #canvas = getElement("video");
  #onFrame;
  #loop = null;
  #upcomingRanges = [];
  #requestTime = 0;
  #openCount = 0;
  #isDrawing = false;
  #lastTick = 0;
  #lastAvailable = 0;
  #zoom = 1;
  #zoomCentre = [0.5, 0.5];

  constructor(onFrame) {
    this.#onFrame = onFrame;
    new ResizeObserver(() => (this.displayedFrame = null)).observe(this.#canvas);
    requestAnimationFrame((now) => this.#tick(now));
  }

  get frameIndex() {
    return findFrame(this.edges, this.time);
  }

  /** Show `recording` at `time`. Playback loops `selection` with its context, if there is one. */
  async open(recording, time, selection) {
    const openCount = ++this.#openCount;
    const edges = await loadEdges(recording);
    if (openCount !== this.#openCount) return;
    Object.assign(this, { recording, edges, time, displayedFrame: null });
    this.#loop = selection && this.#addContext(selection, edges);
    this.#requestFrames();
  }

  /** Download the frames of `segments` once those of the current time are complete. */
  async prefetch(segments) {
    this.#upcomingRanges = await Promise.all(
      segments.map(async (segment) => {
        const edges = await loadEdges(segment.recording);
        const { start, end } = this.#addContext(segment, edges);
        return makeRange(
          segment.recording,
          edges,
          start,
          Math.min(end, start + READ_AHEAD_SECONDS),
        );
      }),
    );
    if (this.edges) this.#requestFrames();
  }

  isInLoop(time) {
    return this.#loop !== null && this.#loop.start <= time && time <= this.#loop.end;
  }

  seek(time) {
    this.time = clamp(time, 0, this.edges.at(-2));
    const offset = this.time - this.#requestTime;
    const isFar = offset < -READ_BEHIND_SECONDS || offset > READ_AHEAD_SECONDS / 2;
    if (isFar || !this.#getCurrentFrame()) this.#requestFrames();
  }

  stepFrames(count) {
    this.isPlaying = false;
    this.seek(this.edges[clamp(this.frameIndex + count, 0, this.edges.length - 2)]);
  }

  cycleZoom() {
    this.#zoom = ZOOM_FACTORS[(ZOOM_FACTORS.indexOf(this.#zoom) + 1) % ZOOM_FACTORS.length];
    this.displayedFrame = null;
    setText("zoom-text", this.#zoom > 1 ? `Magnified ${this.#zoom}×` : "Magnify");
  }

  #addContext({ start, end }, edges) {
    return {
      start: Math.max(start - this.contextSeconds, 0),
      end: Math.min(end + this.contextSeconds, edges.at(-1)),
    };
  }

  #getCurrentFrame() {
    return this.#cache.getFrame(this.recording, this.frameIndex);
  }

  #requestFrames() {
    const { recording, edges, time } = this;
    const loop = this.isInLoop(time) ? this.#loop : { start: time, end: Infinity };
    const makeReadAhead = (start) =>
      makeRange(recording, edges, start, Math.min(start + READ_AHEAD_SECONDS, loop.end));
    this.#requestTime = time;
    this.#cache.requestRanges([
      makeReadAhead(time),
      makeRange(recording, edges, time - READ_BEHIND_SECONDS, time),
      makeReadAhead(loop.start),
      ...this.#upcomingRanges,
    ]);
  }

  #tick(now) {
    requestAnimationFrame((next) => this.#tick(next));
    const elapsedSeconds = Math.min((now - this.#lastTick) / 1000, MAX_TICK_SECONDS);
    this.#lastTick = now;
    setText("play-text", this.isPlaying ? "Pause" : "Play");
    if (!this.edges) return;
    const frame = this.#getCurrentFrame();
    if (frame) this.#lastAvailable = now;
    const loadingText = now - this.#lastAvailable > LOADING_DELAY_MS ? "Loading the video…" : "";
    setText("video-message", this.#cache.getError(this.recording, this.frameIndex) ?? loadingText);
    if (!frame || this.#isDrawing) return;
    if (this.isPlaying && frame === this.displayedFrame) this.#advance(elapsedSeconds * this.speed);
    const nextFrame = this.#getCurrentFrame();
    if (nextFrame && nextFrame !== this.displayedFrame) this.#drawFrame(nextFrame);
  }

  #advance(seconds) {
    const time = this.time + seconds;
    if (this.isInLoop(this.time) && time >= this.#loop.end) return this.seek(this.#loop.start);
    if (time >= this.edges.at(-1)) this.isPlaying = false;
    else this.time = time;
    if (time - this.#requestTime > READ_AHEAD_SECONDS / 2) this.#requestFrames();
  }

  async #drawFrame(frame) {
    const { edges } = this;
    this.#isDrawing = true;
    const bitmap = await createImageBitmap(frame.image).finally(() => (this.#isDrawing = false));
    const circle = frame.circle?.map((value) => value * bitmap.width);
    if (circle) this.#zoomCentre = [circle[0] / bitmap.width, circle[1] / bitmap.height];
    drawImage(this.#canvas, bitmap, { circle, zoom: this.#zoom, centre: this.#zoomCentre });
    bitmap.close();
    this.displayedFrame = frame;
    setText("clock", `${formatTime(edges[frame.index], 3)} · frame ${frame.index}`);
    this.#onFrame(frame, edges[frame.index]);
  }
}
