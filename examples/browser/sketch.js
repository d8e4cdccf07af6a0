// A sketch is a list of strokes, and a stroke is a list of points {x, y}.

// The network learnt from digits that were scaled to the height of a square of 32 pixels, and centred in it. It
// sees the share of ink in each block of 4 × 4.
const SQUARE = 32;
const BLOCK = 4;
const PEN = 5.5;
const WIDEST = 24;
export const SIDE = SQUARE / BLOCK;

export function trace(context, strokes, penWidth) {
  Object.assign(context, { lineWidth: penWidth, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(stroke[0].x, stroke[0].y);
    for (const { x, y } of stroke) context.lineTo(x, y);
  }
  context.stroke();
}

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return { middle: (low + high) / 2, length: Math.max(high - low, 1) };
}

function fitted(strokes) {
  const across = extent(strokes.flat().map(({ x }) => x));
  const down = extent(strokes.flat().map(({ y }) => y));
  const scaleDown = (SQUARE - PEN) / down.length;
  const scaleAcross = Math.min(scaleDown, (WIDEST - PEN) / across.length);
  const fit = ({ x, y }) => ({
    x: SQUARE / 2 + (x - across.middle) * scaleAcross,
    y: SQUARE / 2 + (y - down.middle) * scaleDown,
  });
  return strokes.map((stroke) => stroke.map(fit));
}

/** What the network takes, wherever and however large the sketch was drawn. */
export function pixelsOf(strokes) {
  const context = new OffscreenCanvas(SQUARE, SQUARE).getContext("2d");
  if (strokes.length > 0) trace(context, fitted(strokes), PEN);
  const { data } = context.getImageData(0, 0, SQUARE, SQUARE);
  const pixels = new Float32Array(SIDE * SIDE);
  for (let y = 0; y < SQUARE; ++y) {
    for (let x = 0; x < SQUARE; ++x) {
      const opacity = data[4 * (y * SQUARE + x) + 3] / 255;
      pixels[Math.floor(y / BLOCK) * SIDE + Math.floor(x / BLOCK)] += opacity / (BLOCK * BLOCK);
    }
  }
  return pixels;
}
