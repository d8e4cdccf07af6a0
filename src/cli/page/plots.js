// The roofline, and memory over time.

const frame = { width: 520, height: 320, left: 56, right: 500, top: 14, bottom: 280 };

/** An axis has a title, ticks with labels, and tells how far along it a value is, from 0 to 1. */
function linearAxis(title, most, label) {
  const power = 10 ** Math.floor(Math.log10(most / 6));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 6 >= most);
  const ticks = Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
  return { title, ticks, label, along: (value) => value / most };
}

function logarithmicAxis(title, low, high, label) {
  const ticks = [];
  for (let power = Math.ceil(Math.log10(low)); 10 ** power <= high; ++power) ticks.push(10 ** power);
  return { title, ticks, label, along: (value) => Math.log(value / low) / Math.log(high / low) };
}

/** `draw(x, y)` gives what is inside the axes. */
function plot(across, up, draw) {
  const { width, height, left, right, top, bottom } = frame;
  const x = (value) => left + across.along(value) * (right - left);
  const y = (value) => bottom - up.along(value) * (bottom - top);
  const centred = { "text-anchor": "middle" };
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    across.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${x(tick)} ${top}V${bottom}` }),
      svg("text", { x: x(tick), y: bottom + 16, ...centred }, across.label(tick)),
    ]),
    up.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick)),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 4, ...centred }, across.title),
    svg("text", { transform: `translate(14 ${(top + bottom) / 2}) rotate(-90)`, ...centred }, up.title),
    draw(x, y),
  );
}

/** The slowest bandwidth, and each that is far enough above the one before it to be told apart. */
function distinctBandwidths(bandwidths) {
  const distinct = [];
  for (const bandwidth of [...bandwidths].reverse()) {
    if (distinct.every((slower) => bandwidth.bytes_per_second > 1.9 * slower.bytes_per_second)) distinct.push(bandwidth);
  }
  return distinct;
}

function rooflinePlot({ kernels, roofline }) {
  const peak = roofline.flops_per_second;
  const slopes = distinctBandwidths(roofline.bandwidths);
  // A kernel that takes next to no time would only stretch the axes.
  const negligible = greatest(kernels.map((kernel) => kernel.share)) / 100;
  const shown = kernels.filter((kernel) => kernel.share > negligible && kernel.flops > 0 && kernel.bytes > 0);
  const intensity = (kernel) => kernel.flops / kernel.bytes;
  const ridges = slopes.map((slope) => peak / slope.bytes_per_second);
  const rates = shown.map((kernel) => kernel.flops_per_second);
  const leftmost = Math.min(least(ridges) / 16, least(shown.map(intensity)) / 2);
  const rightmost = Math.max(greatest(ridges) * 16, greatest(shown.map(intensity)) * 2);
  const lowest = Math.min(peak / 150, least(rates) / 2);
  const plain = (value) => `${Number(value.toPrecision(1))}`;
  const across = logarithmicAxis("FLOP per byte", leftmost, rightmost, plain);
  const up = logarithmicAxis("GFLOP/s", lowest, Math.max(peak, greatest(rates)) * 2, (rate) => plain(rate / 1e9));

  return plot(across, up, (x, y) => {
    const drawSlope = ({ bytes_per_second: rate, working_set_bytes: size }) => {
      const start = Math.max(leftmost, lowest / rate);
      const [x0, y0, x1, y1] = [x(start), y(start * rate), x(peak / rate), y(peak)];
      const transform = `translate(${x0} ${y0}) rotate(${(Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI})`;
      return [
        svg("path", { class: "roof", d: `M${x0} ${y0}L${x1} ${y1}H${frame.right}` }),
        svg("text", { transform, x: 10, y: -3 }, `${bytes(size)}: ${bytes(rate)}/s`),
      ];
    };
    const drawKernel = (kernel) =>
      shapeOf(kernel, "circle", {
        cx: x(intensity(kernel)),
        cy: y(kernel.flops_per_second),
        r: Math.max(2, 28 * Math.sqrt(kernel.share)),
      });
    return [
      ...slopes.flatMap(drawSlope),
      svg("text", { x: x(least(ridges)), y: y(peak) - 6 }, `${giga(peak)} GFLOP/s`),
      ...shown.sort((a, b) => b.share - a.share).map(drawKernel),
    ];
  });
}

function memoryPlot({ kernels, timeline }) {
  const end = greatest(timeline.map((call) => call.start + call.seconds));
  const most = greatest(timeline.map((call) => call.live_bytes));
  const isWhole = timeline.length === kernels.reduce((calls, kernel) => calls + kernel.calls, 0);
  const across = linearAxis(isWhole ? "time" : `time, of the first ${timeline.length} calls`, Math.max(end, 1e-8), seconds);
  const up = linearAxis("", Math.max(1.05 * most, 64), bytes);
  return plot(across, up, (x, y) => {
    // One path for all of a kernel's calls keeps a long loop quick to draw.
    const outlines = kernels.map(() => "");
    for (const { kernel, start, seconds, live_bytes } of timeline) {
      const top = Math.min(y(live_bytes), y(0) - 2);
      outlines[kernel] += `M${x(start)} ${y(0)}V${top}H${x(start + seconds)}V${y(0)}Z`;
    }
    return kernels.map((kernel) => shapeOf(kernel, "path", { d: outlines[kernel.number] }));
  });
}
