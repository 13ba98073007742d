// The controller: the server's state, the selection, and the commands that change them.

import { postJson, sendRequest } from "./api.js";
import { clamp, createElement, formatTime, getElement, renderIfChanged, setText } from "./dom.js";
import { clearEdges, findFrame } from "./frames.js";
import * as panels from "./panels.js";
import { Player } from "./player.js";
import { clipSegments, isCoveredBy } from "./segments.js";
import { Timeline } from "./timeline.js";

const RETRY_INTERVAL_MS = 1000;
const DETAIL_SEGMENT_COUNT = 6; // The initial length of the detailed timeline.
const MIN_DETAIL_SECONDS = 0.5;

let state = null;
let colors = new Map();
let recording = 0;
/** {recording, start, end, prediction}. The last is fixed once shown, and Enter accepts it. */
let selection = null;
let markedStart = null;
let followsSuggestions = true;
let lastEdit = Promise.resolve();
let isExporting = false;
let detailSeconds = null;
let connectionError = null;
let actionError = null;
const dismissedNotes = new Set();

const player = new Player(showFrameTime);
const timelineHandlers = { onSeek: seek, onSelect: selectTimes };
const detail = new Timeline(getElement("detail"), timelineHandlers);
const overview = new Timeline(getElement("overview"), timelineHandlers);

// The server's state

/** Merge a response into the state. It omits the labels and predictions that the page has. */
function updateState(update) {
  const suggestions = update.suggestions.map(([r, start, end]) => ({ recording: r, start, end }));
  const hasNewQueue = JSON.stringify(suggestions) !== JSON.stringify(state?.suggestions);
  const hasNewRecordings = state?.is_tracking && !update.is_tracking;
  state = { ...state, ...update, suggestions };
  colors = new Map(state.behaviours.map(({ name }, index) => [name, panels.getColor(index)]));
  player.contextSeconds = state.segment_seconds / 2;
  detailSeconds ??= DETAIL_SEGMENT_COUNT * state.segment_seconds;
  if (hasNewRecordings) {
    clearEdges();
    select(selection, player.time);
  }
  if (hasNewQueue) player.prefetch(suggestions).catch(() => {}); // Polling reports the failure.
}

/** Long-poll the state. The server responds to a new model at once, and else after a timeout. */
async function pollState() {
  let previousText = null;
  for (;;) {
    try {
      const query = state ? `revision=${state.revision}&model_version=${state.model_version}` : "";
      const text = await (await sendRequest(`state?${query}`)).text();
      await lastEdit;
      const update = JSON.parse(text);
      const isUnchanged = text === previousText && !connectionError;
      if (isUnchanged || update.revision < state?.revision) continue;
      [previousText, connectionError] = [text, null];
      const wasPending = isPendingSuggestion();
      updateState(update);
      const wasLabelledElsewhere = wasPending && !isPendingSuggestion();
      const isWaiting = followsSuggestions && !selection && state.suggestions.length > 0;
      if (wasLabelledElsewhere || isWaiting) showNextSuggestion();
      render();
    } catch (error) {
      connectionError = error.message;
      render();
      await new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL_MS));
    }
  }
}

/** Send an edit after the earlier ones, so that no key press is lost while the disk is slow. */
function saveEdit(edit, description) {
  lastEdit = lastEdit.then(() => sendEdit(edit, description));
  return lastEdit;
}

/** Confirm an edit once it is on disk. Return the response, or null if it failed. */
async function sendEdit(edit, description) {
  if (!state) return null;
  setText("message", "Saving…");
  try {
    const { revision, model_version } = state;
    const response = await postJson("edit", { ...edit, revision, model_version });
    updateState(response);
    actionError = null;
    setText("message", response.revision === revision ? "Nothing changed." : description);
    return response;
  } catch (error) {
    actionError = `Not saved. ${error.message}`;
    setText("message", "");
    return null;
  } finally {
    render();
  }
}

// The selection

const getDuration = () => state.recordings[recording].duration;
const getPredictions = () => state.predictions?.[recording] ?? [];

/** Return the parts in `interval` of the segments of background and of existing behaviours. */
const selectSegments = (segments, interval) =>
  clipSegments(segments, interval).filter(([, , label]) => label === null || colors.has(label));

function select(interval, time = interval.start) {
  selection = interval && { ...interval, prediction: [] };
  recording = interval?.recording ?? recording;
  player.open(recording, time, selection).catch((error) => (connectionError = error.message));
  overview.setRange(0, getDuration());
  const isVisible = interval && detail.start <= interval.start && interval.end <= detail.end;
  if (interval && followsSuggestions) centreDetail((interval.start + interval.end) / 2);
  else if (!isVisible) revealTime(time);
  render();
}

function showNextSuggestion() {
  followsSuggestions = true;
  const [suggestion] = state.suggestions;
  if (suggestion) player.isPlaying = true;
  select(suggestion ?? null, suggestion?.start ?? player.time);
}

/** Select the frames between the edges nearest to two times. */
function selectTimes(from, to, time) {
  if (player.recording !== recording) return;
  const { edges } = player;
  const findEdge = (t) => {
    const index = findFrame(edges, t);
    return t - edges[index] > edges[index + 1] - t ? index + 1 : index;
  };
  const first = Math.min(findEdge(from), edges.length - 2);
  followsSuggestions = false;
  select({ recording, start: edges[first], end: edges[Math.max(findEdge(to), first + 1)] }, time);
}

/** Seek, and drop a selection that is no longer played, so that no key labels unseen time. */
function seek(time) {
  if (!player.edges) return;
  if (player.isInLoop(time)) return player.seek(time);
  followsSuggestions = false;
  select(null, clamp(time, 0, player.edges.at(-2)));
}

function centreDetail(time) {
  const length = Math.min(detailSeconds, getDuration());
  const start = clamp(time - length / 2, 0, getDuration() - length);
  detail.setRange(start, start + length);
  detail.setPlayhead(player.time);
}

function revealTime(time) {
  if (time < detail.start || time > detail.end || detail.end > getDuration()) centreDetail(time);
}

// Commands

/** Whether the selection is a suggested segment that has not been labelled yet. */
const isPendingSuggestion = () =>
  followsSuggestions &&
  selection &&
  state.suggestions.some(
    (s) => s.recording === recording && s.start < selection.end && selection.start < s.end,
  );

async function editSelection(edit, description, advances = true) {
  if (!selection) return setText("message", "Select a time range first, or press N.");
  const { start, end } = selection;
  const interval = [recording, start, end];
  const text = `${description} ${formatTime(start)} to ${formatTime(end)}.`;
  const response = await saveEdit({ ...edit, interval }, text);
  if (response && advances && followsSuggestions) showNextSuggestion();
}

function labelSelection(behaviour, isToggle) {
  const action = isToggle ? "toggle" : "label";
  editSelection({ action, behaviour }, `Saved “${behaviour}”,`, !isToggle);
}

function renameBehaviour(behaviour, name) {
  const isOther = (other) =>
    other !== behaviour && other.toLowerCase() === name.trim().toLowerCase();
  const otherName = colors.keys().find(isOther);
  if (otherName && !confirm(`Merge “${behaviour}” into “${otherName}”?`)) return;
  saveEdit({ action: "rename", behaviour, name }, `Renamed “${behaviour}”.`);
}

const commands = {
  accept() {
    if (followsSuggestions && !isPendingSuggestion()) return showNextSuggestion();
    if (!selection?.prediction.length) return;
    editSelection({ action: "accept", segments: selection.prediction }, "Saved the prediction,");
  },
  background: () => editSelection({ action: "background" }, "Saved background,"),
  clear: () => editSelection({ action: "clear" }, "Cleared", false),
  skip() {
    if (isPendingSuggestion()) editSelection({ action: "skip" }, "Skipped");
    else showNextSuggestion();
  },
  split() {
    const time = player.edges[player.frameIndex];
    if (selection?.start < time && time < selection.end) {
      player.isPlaying = true;
      select({ ...selection, end: time });
    } else setText("message", "To split, move to a frame inside the selection.");
  },
  async undo() {
    await lastEdit;
    if (!state.can_undo) return;
    const response = await saveEdit({ action: "undo" }, "Undone.");
    if (!response?.interval) return;
    const [index, start, end] = response.interval;
    const [next] = state.suggestions;
    followsSuggestions &&= next?.recording === index && next.start === start && next.end === end;
    select({ recording: index, start, end });
  },
  setStart() {
    const time = player.edges[player.frameIndex];
    if (selection?.end > time) selectTimes(time, selection.end, player.time);
    else {
      followsSuggestions = false;
      select(null, player.time);
      setText("message", `The selection starts at ${formatTime(time)}. Press O at its end.`);
    }
    markedStart = { recording, time };
  },
  setEnd() {
    const time = player.edges[player.frameIndex + 1];
    const start =
      selection?.start ?? (markedStart?.recording === recording ? markedStart.time : time);
    if (start < time) selectTimes(start, time, player.time);
    else setText("message", "Press I at an earlier frame first.");
  },
  play: () => (player.isPlaying = !player.isPlaying),
  previousFrame: (isLargeStep) => player.stepFrames(isLargeStep ? -10 : -1),
  nextFrame: (isLargeStep) => player.stepFrames(isLargeStep ? 10 : 1),
  zoom: () => player.cycleZoom(),
  focusName: () => getElement("new-name").focus(),
};

const KEY_COMMANDS = {
  ENTER: "accept",
  B: "background",
  DELETE: "clear",
  BACKSPACE: "clear",
  N: "skip",
  S: "split",
  Z: "undo",
  I: "setStart",
  O: "setEnd",
  " ": "play",
  ARROWLEFT: "previousFrame",
  ARROWRIGHT: "nextFrame",
  M: "zoom",
  A: "focusName",
};

async function exportResults(kind) {
  isExporting = true;
  setText("message", "Exporting…");
  render();
  try {
    const { path } = await postJson(`export/${kind}`);
    setText("message", [`Saved ${path}`, ...state.model_notes].join(". "));
    actionError = null;
  } catch (error) {
    actionError = `Not exported. ${error.message}`;
    setText("message", "");
  }
  isExporting = false;
  render();
}

// Rendering

function showFrameTime(frame, time) {
  if (frame.recording !== recording) return;
  if (!followsSuggestions) revealTime(time);
  for (const timeline of [detail, overview]) timeline.setPlayhead(time);
  const isInside = selection?.start <= time && time < selection.end;
  getElement("stage").className = selection ? (isInside ? "inside" : "context") : "";
  const { subject } = state.recordings[recording];
  const subjectText = subject && (frame.circle ? subject : `${subject} is not visible`);
  const rangeText = selection && (isInside ? "Label this" : "Context");
  setText("caption", [rangeText, subjectText].filter(Boolean).join(" · "));
}

function renderSelection() {
  const labels = selection ? clipSegments(state.labels[recording], selection) : [];
  const isLabelled = Boolean(selection) && isCoveredBy(labels, selection);
  if (selection) {
    selection.prediction = selectSegments(selection.prediction, selection);
    if (!selection.prediction.length) {
      selection.prediction = selectSegments(getPredictions(), selection);
    }
  }
  const isPending = isPendingSuggestion();
  panels.renderSelection(
    state,
    { selection, labels, isLabelled, isPending, followsSuggestions },
    colors,
  );
}

function renderNotices() {
  const dismiss = (action) => () => {
    action();
    render();
  };
  const errors = connectionError ? [connectionError] : (state?.errors ?? []);
  const notes = state ? [...state.notes, ...(state.has_model ? [] : state.model_notes)] : [];
  panels.renderNotices([
    ...(actionError
      ? [{ text: actionError, isError: true, onDismiss: dismiss(() => (actionError = null)) }]
      : []),
    ...errors.map((text) => ({ text, isError: true })),
    ...notes
      .filter((text) => !dismissedNotes.has(text))
      .map((text) => ({ text, onDismiss: dismiss(() => dismissedNotes.add(text)) })),
  ]);
}

/** Return the latest predictions, but inside the selection those that Enter would accept. */
function listDisplayedPredictions() {
  const segments = getPredictions();
  if (!selection || isCoveredBy(state.labels[recording], selection)) return segments;
  const describeBouts = (bouts) => JSON.stringify(bouts.map((bout) => bout.slice(0, 3)));
  const latest = selectSegments(segments, selection);
  if (describeBouts(latest) === describeBouts(selection.prediction)) return segments;
  return [
    ...clipSegments(segments, { start: 0, end: selection.start }),
    ...selection.prediction,
    ...clipSegments(segments, { start: selection.end, end: Infinity }),
  ];
}

function render() {
  renderNotices();
  if (!state) return;
  document.title = `${state.file} · Annotate`;
  setText("file", state.file);
  setText("model-status", panels.describeModel(state));
  renderIfChanged("recording", state.recordings, () =>
    state.recordings.map(({ name }, index) => createElement("option", { value: index }, name)),
  );
  if (document.activeElement !== getElement("recording")) getElement("recording").value = recording;
  for (const button of document.querySelectorAll("[data-export]")) {
    button.disabled = isExporting || state.is_extracting || !state.has_model;
  }
  renderSelection();
  panels.renderCurve(state);
  panels.renderBehaviours(state, {
    onLabel: labelSelection,
    onBackground: commands.background,
    onRename: renameBehaviour,
    onRemove: (behaviour) => saveEdit({ action: "remove", behaviour }, `Removed “${behaviour}”.`),
  });
  const lanes = [state.labels[recording], listDisplayedPredictions()];
  for (const timeline of [detail, overview]) {
    timeline.setContent(lanes, colors);
    timeline.setSelection(selection);
  }
}

// Events

document.onkeydown = (event) => {
  if (event.key === "Escape") return event.target.blur();
  const isActivation = event.target.matches("button, select") && ["Enter", " "].includes(event.key);
  if (!player.edges || event.target.matches("input") || isActivation || event.altKey) return;
  // With Shift, and on some layouts, a digit key has another character.
  const key = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] ?? event.key.toUpperCase();
  const command = KEY_COMMANDS[key];
  const behaviour = state.behaviours[panels.BEHAVIOUR_KEYS.indexOf(key)];
  if (((event.ctrlKey || event.metaKey) && command !== "undo") || !(command || behaviour)) return;
  event.preventDefault();
  if (event.repeat && !command?.endsWith("Frame")) return;
  if (command) commands[command](event.shiftKey);
  else labelSelection(behaviour.name, event.shiftKey);
};

// A click returns the keys to the commands. A focused button would also react to Enter and Space.
document.onmousedown = (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
};

document.onclick = (event) => {
  const { command, export: kind } = event.target.closest("button")?.dataset ?? {};
  if (command && player.edges) commands[command](event.shiftKey);
  if (kind) exportResults(kind);
};

getElement("add-form").onsubmit = async (event) => {
  event.preventDefault();
  const input = getElement("new-name");
  const name = input.value;
  // Before the first label, more names follow, whose letters must not run commands.
  if (!name || state?.reviewed_seconds) input.blur();
  input.value = "";
  const hasFailed = name && !(await saveEdit({ action: "add", name }, `Added “${name}”.`));
  if (hasFailed) input.value ||= name;
};

getElement("recording").onchange = ({ target }) => {
  target.blur();
  recording = Number(target.value);
  followsSuggestions = false;
  select(null, 0);
};

getElement("speed").onchange = ({ target }) => {
  target.blur();
  player.speed = Number(target.value);
};

getElement("timelines").addEventListener(
  "wheel",
  (event) => {
    if (!state) return;
    event.preventDefault();
    detailSeconds = clamp(
      detailSeconds * 1.2 ** Math.sign(event.deltaY),
      MIN_DETAIL_SECONDS,
      getDuration(),
    );
    centreDetail(player.time);
  },
  { passive: false },
);

pollState();
