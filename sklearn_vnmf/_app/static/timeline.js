// A time axis with the labels above the predictions, on which the user seeks and selects.

import { clamp, createElement, formatTime } from "./dom.js";
import { assignLevels, clipSegments } from "./segments.js";

const AXIS_HEIGHT = 16;
const LANE_GAP = 2;
const MIN_DRAG_PIXELS = 4;
const MIN_TICK_PIXELS = 80;
const MIN_TEXT_HEIGHT = 12;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 18000, 86400];
const EMPTY_COLOR = "#22252c";
const BACKGROUND_COLOR = "#6b7280";

export class Timeline {
  start = 0;
  end = 1;

  #canvas = createElement("canvas");
  #selection = createElement("div", { className: "selection", hidden: true });
  #playhead = createElement("div", { className: "playhead" });
  #lanes = [[], []];
  #colors = new Map();
  #interval = null;

  /** `handlers` has `onSeek(time)` and `onSelect(start, end)`. */
  constructor(element, handlers) {
    element.append(this.#canvas, this.#selection, this.#playhead);
    new ResizeObserver(() => this.#draw()).observe(element);
    this.#handlePointer(element, handlers);
  }

  /** `lanes` has the labels and the predictions, each a list of [start, end, label]. */
  setContent(lanes, colors) {
    this.#colors = colors;
    this.#lanes = lanes.map((lane) => lane.filter(([, , l]) => l === null || colors.has(l)));
    this.#draw();
  }

  setRange(start, end) {
    Object.assign(this, { start, end });
    this.#draw();
    this.setSelection(this.#interval);
  }

  setSelection(interval) {
    this.#interval = interval;
    this.#showInterval(interval);
  }

  setPlayhead(time) {
    this.#playhead.style.left = `${100 * this.#toFraction(time)}%`;
  }

  #toFraction(time) {
    return (time - this.start) / (this.end - this.start);
  }

  #toTime({ clientX }) {
    const { left, width } = this.#canvas.getBoundingClientRect();
    return this.start + clamp((clientX - left) / width, 0, 1) * (this.end - this.start);
  }

  #showInterval(interval) {
    this.#selection.hidden = !interval;
    if (!interval) return;
    this.#selection.style.left = `${100 * this.#toFraction(interval.start)}%`;
    this.#selection.style.right = `${100 - 100 * this.#toFraction(interval.end)}%`;
  }

  #handlePointer(element, { onSeek, onSelect }) {
    let press = null;
    const getDraggedInterval = (event) => {
      if (!press || Math.abs(event.clientX - press.clientX) < MIN_DRAG_PIXELS) return null;
      const times = [press.time, this.#toTime(event)];
      return { start: Math.min(...times), end: Math.max(...times) };
    };
    element.onpointerdown = (event) => {
      if (event.button !== 0) return;
      press = { clientX: event.clientX, time: this.#toTime(event) };
      element.setPointerCapture(event.pointerId);
    };
    element.onpointermove = (event) =>
      this.#showInterval(getDraggedInterval(event) ?? this.#interval);
    element.onpointerup = (event) => {
      const interval = getDraggedInterval(event);
      if (interval) onSelect(interval.start, interval.end);
      else if (press) onSeek(press.time);
      press = null;
    };
    element.ondblclick = (event) => {
      const time = this.#toTime(event);
      const lane = this.#lanes[event.offsetY < (element.clientHeight - AXIS_HEIGHT) / 2 ? 0 : 1];
      const segment = lane.findLast(([start, end]) => start <= time && time < end);
      if (segment) onSelect(segment[0], segment[1]);
    };
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    const laneHeight = (height - AXIS_HEIGHT - LANE_GAP) / 2;
    this.#lanes.forEach((lane, index) => {
      this.#drawLane(context, lane, index * (laneHeight + LANE_GAP), width, laneHeight);
    });

    const minStep = (MIN_TICK_PIXELS / width) * (this.end - this.start);
    const step = TICK_SECONDS.find((seconds) => seconds >= minStep) ?? minStep;
    context.fillStyle = "#a0a7b4";
    for (let time = Math.ceil(this.start / step) * step; time < this.end; time += step) {
      const x = width * this.#toFraction(time);
      context.fillRect(x, height - AXIS_HEIGHT, 1, 5);
      context.fillText(formatTime(time, step < 1 ? 1 : 0), x + 4, height - AXIS_HEIGHT / 2 + 1);
    }
  }

  #drawLane(context, lane, top, width, height) {
    context.fillStyle = EMPTY_COLOR;
    context.fillRect(0, top, width, height);
    const { bars, levelCount } = assignLevels(clipSegments(lane, this));
    const barHeight = height / levelCount;
    for (const { start, end, label, level } of bars) {
      const x = width * this.#toFraction(start);
      const barWidth = Math.max(width * this.#toFraction(end) - x, 1.5);
      const y = top + level * barHeight;
      context.fillStyle = this.#colors.get(label) ?? BACKGROUND_COLOR;
      context.fillRect(x, y, barWidth, barHeight);
      const text = label ?? "background";
      if (barHeight < MIN_TEXT_HEIGHT) continue;
      if (context.measureText(text).width + 8 > barWidth) continue;
      context.strokeStyle = "#000a";
      context.lineWidth = 2.5;
      context.lineJoin = "round";
      context.strokeText(text, x + 4, y + barHeight / 2 + 1);
      context.fillStyle = "#fff";
      context.fillText(text, x + 4, y + barHeight / 2 + 1);
    }
  }
}
