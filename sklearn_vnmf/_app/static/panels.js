// The parts of the page that display the state: behaviours, selection, learning curve and status.

import {
  createElement,
  formatDuration,
  formatPercent,
  formatTime,
  getElement,
  renderIfChanged,
  setText,
} from "./dom.js";

/** The key of each behaviour, in their order. */
export const BEHAVIOUR_KEYS = [..."1234567890QWERTYU"];

// Colours by index stay distinct for any names, unlike the hashed colours of the figures.
const PALETTE = [
  "#3b8fe8",
  "#f0782b",
  "#2eb67d",
  "#d557c4",
  "#e6d84a",
  "#4fd3dd",
  "#e5484d",
  "#9b7bf5",
  "#9ccc4a",
  "#f5a3b8",
  "#a8743f",
  "#1f7a80",
];

export const getColor = (index) => PALETTE[index % PALETTE.length];

function createLabel(name, color) {
  const swatch = createElement("span", { className: "swatch" });
  swatch.style.background = color ?? "";
  return [swatch, createElement("span", { className: "name", title: name }, name)];
}

const createSeconds = (text) => createElement("span", { className: "seconds" }, text);

function createIconButton(symbol, title, onclick) {
  const properties = { className: "icon", title, ariaLabel: title, onclick, disabled: !onclick };
  return createElement("button", properties, symbol);
}

function createRow(key, { name, color, seconds }, onLabel, onRename, onRemove) {
  const labelButton = createElement(
    "button",
    { className: "label", onclick: onLabel },
    createElement("kbd", {}, key),
    ...createLabel(name, color),
    createSeconds(formatDuration(seconds)),
  );
  const startRenaming = () => {
    const input = createElement("input", { value: name, ariaLabel: `New name of ${name}` });
    const form = createElement("form", {}, input);
    form.onsubmit = (event) => {
      event.preventDefault();
      input.blur();
      onRename(input.value);
    };
    input.onblur = () => form.replaceWith(labelButton);
    labelButton.replaceWith(form);
    input.select();
  };
  return createElement(
    "li",
    {},
    labelButton,
    createIconButton("✎", `Rename ${name}`, onRename && startRenaming),
    createIconButton("×", `Remove ${name}`, onRemove),
  );
}

/** `handlers` has `onLabel(name, isToggle)`, `onBackground`, `onRename` and `onRemove`. */
export function renderBehaviours(state, handlers) {
  const { behaviours, background_seconds: seconds } = state;
  renderIfChanged("behaviours", [behaviours, seconds], () => [
    ...behaviours.map((behaviour, index) =>
      createRow(
        BEHAVIOUR_KEYS[index] ?? "",
        { ...behaviour, color: getColor(index) },
        (event) => handlers.onLabel(behaviour.name, event.shiftKey),
        (name) => handlers.onRename(behaviour.name, name),
        behaviour.is_used ? null : () => handlers.onRemove(behaviour.name),
      ),
    ),
    createRow("B", { name: "background", seconds }, handlers.onBackground),
  ]);
  const totalSeconds = state.recordings.reduce((sum, { duration }) => sum + duration, 0);
  const reviewedText = formatDuration(state.reviewed_seconds);
  setText("reviewed", `${reviewedText} of ${formatDuration(totalSeconds)} reviewed`);
  setText(
    "behaviour-hint",
    behaviours.length
      ? "A key labels the selection. With Shift it adds or removes a behaviour and keeps the others."
      : "Start by adding the behaviours that you want to score. Each gets a key. Background is " +
          "time with none of them.",
  );
}

/** Show the total duration of each label in `segments` after `title`, or only `title`. */
function renderSegments(title, segments, colors) {
  renderIfChanged("prediction", [title, segments], () => [
    createElement("span", {}, title),
    ...Map.groupBy(segments, ([, , label]) => label)
      .entries()
      .map(([label, members]) => {
        const sum = (getValue) =>
          members.reduce((total, s) => total + (s[1] - s[0]) * getValue(s), 0);
        const seconds = sum(() => 1);
        const confidence = sum(([, , , value]) => value ?? NaN) / seconds;
        const parts = [formatDuration(seconds)];
        if (confidence >= 0) parts.push(formatPercent(confidence));
        const labelParts = createLabel(label ?? "background", colors.get(label));
        const title = "Duration, and the model's confidence";
        return createElement("span", { title }, ...labelParts, createSeconds(parts.join(", ")));
      }),
  ]);
}

function describeMissingPrediction(state, { selection, followsSuggestions }) {
  if (selection && state.has_model) return "The model has no prediction here.";
  if (selection && !state.feature_fraction) return "No prediction until features are computed.";
  if (selection) return "No prediction until a behaviour is labelled.";
  if (!followsSuggestions) return "Drag on a timeline, or press N for the next suggestion.";
  if (state.is_ranking) return "Selecting the next segments…";
  return state.is_extracting ? "Waiting for the features…" : "There is nothing more to suggest.";
}

/** Show the selection with its labels or its prediction, and the commands that apply to it. */
export function renderSelection(state, view, colors) {
  const { selection, labels, isLabelled, isPending, followsSuggestions } = view;
  const title = followsSuggestions ? "Suggested segment" : "Your selection";
  const times = selection ? [selection.start, selection.end] : [];
  setText("selection-title", selection ? title : "No selection");
  setText("selection-times", times.map((time) => formatTime(time)).join(" to "));

  const canAccept = !isLabelled && selection?.prediction.length > 0;
  if (isLabelled) renderSegments("Labelled:", labels, colors);
  else if (canAccept) renderSegments("Prediction:", selection.prediction, colors);
  else renderSegments(describeMissingPrediction(state, view), [], colors);

  const isDone = followsSuggestions && selection && !isPending;
  setText("accept-text", isDone ? "Next segment" : "Accept the prediction");
  setText("skip-text", isPending ? "Skip" : "Next");
  const enabledCommands = {
    accept: isDone || canAccept,
    split: selection,
    clear: labels.length,
    undo: state.can_undo,
  };
  for (const [name, isEnabled] of Object.entries(enabledCommands)) {
    document.querySelector(`[data-command=${name}]`).disabled = !isEnabled;
  }
}

function createSvgElement(tag, attributes, text = "") {
  const element = document.createElementNS(getElement("curve").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function createCurve(curve) {
  const [left, right, top, bottom] = [34, 296, 6, 76];
  const toX = (seconds) => left + ((right - left) * seconds) / curve.at(-1)[0];
  const toY = (accuracy) => bottom - (bottom - top) * accuracy;
  const listPoints = (column) => curve.map((point) => `${toX(point[0])},${toY(point[column])}`);
  const band = [...listPoints(2), ...listPoints(3).reverse()];
  return [
    ...[0, 0.5, 1].flatMap((value) => [
      createSvgElement("path", { class: "grid", d: `M${left} ${toY(value)}H${right}` }),
      createSvgElement(
        "text",
        { x: left - 4, y: toY(value) + 3, "text-anchor": "end" },
        formatPercent(value),
      ),
    ]),
    createSvgElement("polygon", { class: "band", points: band.join(" ") }),
    createSvgElement("polyline", { class: "line", points: listPoints(1).join(" ") }),
    ...curve.flatMap(([seconds, accuracy]) => [
      createSvgElement("circle", { cx: toX(seconds), cy: toY(accuracy), r: 3 }),
      createSvgElement(
        "text",
        { x: toX(seconds), y: 90, "text-anchor": "middle" },
        formatDuration(seconds),
      ),
    ]),
    createSvgElement("text", { x: left, y: 90 }, "trained on"),
  ];
}

function describeCurve(state) {
  if (state.curve.length) {
    return (
      "Tested only on labels that were held out from training. Suggested segments are harder " +
      "than average. Stop when the curve is flat."
    );
  }
  if (state.is_computing_curve) return "Computing…";
  return `It needs a model, and ${state.min_curve_segments} separate labelled segments.`;
}

export function renderCurve(state) {
  const { curve } = state;
  renderIfChanged("curve", curve, () => (curve.length ? createCurve(curve) : []));
  setText("accuracy", curve.length ? `${formatPercent(curve.at(-1)[1])} of frames correct` : "");
  setText("curve-hint", describeCurve(state));
}

export function describeModel(state) {
  if (state.is_tracking) return "Tracking… You can label the start of the video";
  if (state.is_extracting && !state.feature_fraction) return "Computing the first features…";
  if (state.is_extracting) return `Computing features: ${formatPercent(state.feature_fraction)}`;
  if (state.is_training) return "Training…";
  return state.has_model ? "The model is up to date" : "No model yet";
}

/** Show `notices`, each with `text`, `isError` and, if it can be dismissed, `onDismiss`. */
export function renderNotices(notices) {
  renderIfChanged("notices", notices, () =>
    notices.map(({ text, isError, onDismiss }) => {
      const buttons = onDismiss ? [createElement("button", { onclick: onDismiss }, "Dismiss")] : [];
      return createElement("li", { className: isError ? "error" : "" }, text, ...buttons);
    }),
  );
}
