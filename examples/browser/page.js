import { loadClassifier } from "./model.js";
import { SIDE, pixelsOf, trace } from "./sketch.js";

const PEN_WIDTH = 44;
const KEY_STEP = 40;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const [pad, seen, answer, clear, digits, digit] = ["pad", "seen", "answer", "clear", "digits", "digit"].map((id) =>
  document.getElementById(id),
);
const percent = new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1 });

const classify = await loadClassifier("digits.wasm").catch((error) => {
  answer.value = `The model did not load: ${error.message}`;
  throw error;
});

const strokes = [];
const pen = { x: pad.width / 2, y: pad.height / 2, isDown: false, isShown: false };

function drawPad() {
  const context = pad.getContext("2d");
  context.reset();
  trace(context, strokes, PEN_WIDTH);
  if (!pen.isShown) return;
  context.beginPath();
  context.arc(pen.x, pen.y, PEN_WIDTH / 2, 0, 2 * Math.PI);
  Object.assign(context, { lineWidth: 6, strokeStyle: "#2f6fd0", fillStyle: "#2f6fd0" });
  context.stroke();
  if (pen.isDown) context.fill();
}

function showReading() {
  const pixels = pixelsOf(strokes);
  const image = new ImageData(SIDE, SIDE);
  pixels.forEach((ink, i) => (image.data[4 * i + 3] = 255 * ink));
  seen.getContext("2d").putImageData(image, 0, 0);

  const probabilities = strokes.length > 0 ? classify(pixels) : [];
  for (const row of digits.rows) {
    const probability = probabilities[row.sectionRowIndex];
    row.querySelector("meter").value = probability ?? 0;
    row.querySelector(".share").textContent = probability === undefined ? "" : percent.format(probability);
  }
  // A screen reader speaks each answer, so it waits for the end of the stroke.
  if (pen.isDown) return;
  const best = probabilities.indexOf(Math.max(...probabilities));
  answer.value = strokes.length > 0 ? `This looks like ${best}` : "Nothing is drawn";
}

function changePen(change) {
  if (change.isDown && !pen.isDown) strokes.push([]);
  Object.assign(pen, change);
  if (pen.isDown) strokes.at(-1).push({ x: pen.x, y: pen.y });
  drawPad();
  showReading();
}

function pointOnPad(x, y) {
  const within = (value, most) => Math.min(Math.max(value, 0), most);
  return { x: within(x, pad.width), y: within(y, pad.height) };
}

function pointOf({ offsetX, offsetY }) {
  return pointOnPad((offsetX * pad.width) / pad.clientWidth, (offsetY * pad.height) / pad.clientHeight);
}

pad.addEventListener("pointerdown", (event) => {
  if (!event.isPrimary || event.button !== 0) return;
  pad.setPointerCapture(event.pointerId);
  pen.isDown = false; // the keyboard may have left it down
  changePen({ ...pointOf(event), isDown: true, isShown: false });
});
pad.addEventListener("pointermove", (event) => {
  if (event.isPrimary && pad.hasPointerCapture(event.pointerId)) changePen(pointOf(event));
});
pad.addEventListener("lostpointercapture", (event) => {
  if (event.isPrimary) changePen({ isDown: false });
});

pad.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in ARROWS) {
    const [across, down] = ARROWS[event.key];
    changePen({ ...pointOnPad(pen.x + KEY_STEP * across, pen.y + KEY_STEP * down), isShown: true });
  } else if (event.key === " ") {
    if (!event.repeat) changePen({ isDown: !pen.isDown, isShown: true });
  } else {
    return;
  }
  event.preventDefault();
});
pad.addEventListener("focus", () => changePen({ isShown: pad.matches(":focus-visible") }));
pad.addEventListener("blur", () => changePen({ isDown: false, isShown: false }));

clear.addEventListener("click", () => {
  strokes.length = 0;
  changePen({ x: pad.width / 2, y: pad.height / 2, isDown: false });
});

for (let number = 0; number < 10; ++number) {
  digits.append(digit.content.cloneNode(true));
  digits.rows[number].cells[0].textContent = number;
}
showReading();
