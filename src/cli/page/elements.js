// Elements and numbers. A model's names reach the page only as text nodes, never as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const find = (selector) => document.querySelector(selector);

const greatest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

/** A formatter to three digits, in units that are each 1,000 times the one before. */
function inUnits(smallest, units) {
  return (value) => {
    if (value === 0) return "0";
    const scaled = Number((value / smallest).toPrecision(3));
    const step = Math.max(0, Math.min(Math.floor(Math.log10(scaled) / 3), units.length - 1));
    return `${Number((scaled / 1000 ** step).toPrecision(3))} ${units[step]}`;
  };
}
const seconds = inUnits(1e-9, ["ns", "µs", "ms", "s"]);
const bytes = inUnits(1, ["B", "kB", "MB", "GB"]);
const flops = inUnits(1, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const giga = (rate) => (rate / 1e9).toFixed(1);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A shape that stands for a kernel: it has the kernel's colour and tooltip, and a click chooses the kernel. */
function shapeOf(kernel, tag, attributes, ...children) {
  const tooltip = svg("title", {}, `${kernel.main_operators.join(" ")}\n${kernel.result}\n${seconds(kernel.seconds)}`);
  return svg(tag, { ...attributes, class: kernel.bound, "data-kernel": kernel.number }, tooltip, ...children);
}
