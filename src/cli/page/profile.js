// The summary, the table and the chosen kernel. A kernel that is chosen in one view is shown in all.

const report = JSON.parse(find("#report").textContent);
const { kernels } = report;
kernels.forEach((kernel, number) => (kernel.number = number));

const terms = (pairs) => Object.entries(pairs).map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]);

function showSummary() {
  const inputs = report.inputs.map(({ name, dtype, shape }) => `${name}: ${dtype}[${shape.join(", ")}]`);
  const machine = `${report.target} (${report.processor}), ${counted(report.threads, "thread")}`;
  document.title = `${report.model}: Ingot profile`;
  find("#model").append(report.model);
  find("#setting").append([machine, ...inputs].join(" · "));
  const figures = terms({
    [`median of ${counted(report.runs, "run")}`]: seconds(report.seconds),
    "GFLOP/s": giga(report.flops / report.seconds),
    "of the roofline": percent(report.roofline_share),
    kernels: `${kernels.length}`,
    weights: bytes(report.weight_bytes),
    "most live memory": bytes(greatest(report.timeline.map((call) => call.live_bytes))),
  });
  find("#figures").append(...figures.map((pair) => html("div", {}, pair)));
  for (const bound of ["compute", "memory"]) {
    const share = kernels.reduce((sum, kernel) => sum + (kernel.bound === bound ? kernel.share : 0), 0);
    find("#legend").append(html("li", { class: bound }, `${bound}-bound: ${percent(share)} of the time`));
  }
}

const largest = kernels.reduce((most, kernel) => (kernel.share > most.share ? kernel : most), kernels[0]);
const columns = [
  { heading: "#", key: "number", style: "number", ascends: true },
  { heading: "operators", key: "main_operators", format: (names) => names.join(" "), style: "names", ascends: true },
  { heading: "result", key: "result", style: "names", ascends: true },
  { heading: "calls", key: "calls", style: "number" },
  { heading: "time", key: "seconds", format: seconds, style: "number" },
  { heading: "share", key: "share", format: percent, style: "number bar", full: largest?.share },
  { heading: "GFLOP/s", key: "flops_per_second", format: giga, style: "number" },
  { heading: "bytes", key: "bytes", format: bytes, style: "number" },
  { heading: "GB/s", key: "bytes_per_second", format: giga, style: "number" },
  { heading: "roofline", key: "roofline_share", format: percent, style: "number bar", full: 1 },
  { heading: "nodes", key: "origins", format: (names) => names.join(", "), style: "names", ascends: true },
];

function showTable() {
  const cell = (kernel, { key, format = String, style, full }) =>
    html("td", { class: style, ...(full && { style: `--filled: ${percent(kernel[key] / full)}` }) }, format(kernel[key]));
  const rows = kernels.map((kernel) =>
    html("tr", { class: kernel.bound, "data-kernel": kernel.number }, columns.map((column) => cell(kernel, column))),
  );
  const headings = columns.map((column) => html("th", { class: column.style }, column.heading));
  find("thead").append(html("tr", {}, headings));

  const sortBy = (place) => {
    const { key, ascends } = columns[place];
    const before = headings[place].getAttribute("aria-sort");
    const sign = (before ? before === "descending" : ascends) ? 1 : -1;
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[place].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const sorted = [...kernels].sort((a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key])));
    for (const kernel of sorted) find("tbody").append(rows[kernel.number]);
  };
  headings.forEach((heading, place) => heading.addEventListener("click", () => sortBy(place)));
  sortBy(columns.findIndex((column) => column.key === "seconds"));

  find("#filter").addEventListener("input", ({ target }) => {
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase());
  });
}

/** Scrolls an element's own pane, and not the page, until the element is in sight. */
function reveal(element) {
  const pane = element.closest(".scrolling");
  if (!pane) return;
  const [inner, outer] = [element, pane].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top + inner.height || inner.bottom > outer.bottom) {
    pane.scrollBy(0, inner.top - outer.top - outer.height / 2);
  }
}

function choose(kernel) {
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  for (const element of document.querySelectorAll(`[data-kernel="${kernel.number}"]`)) {
    element.classList.add("chosen");
    reveal(element);
  }
  const details = terms({
    operators: kernel.operators.join(" "),
    time: `${seconds(kernel.seconds)} in ${counted(kernel.calls, "call")}, ${percent(kernel.share)} of all`,
    roofline: `${percent(kernel.roofline_share)}, ${kernel.bound}-bound`,
    ...(kernel.hindrance && { schedule: `generic, and ${kernel.hindrance}` }),
    work: `${flops(kernel.flops)}, ${giga(kernel.flops_per_second)} GFLOP/s`,
    bytes: `${bytes(kernel.bytes)} (weights: ${bytes(kernel.weight_bytes)})`,
    operands: kernel.operands.join(", "),
    result: kernel.result,
    nodes: kernel.origins.join(", "),
  });
  find("#details h2").replaceChildren(`#${kernel.number}: ${kernel.name}`);
  find("#details dl").replaceChildren(...details.flat());
}

showSummary();
showTable();
find("#roofline").append(rooflinePlot(report));
find("#memory").append(memoryPlot(report));
find("#graph .scrolling").append(fusedGraph(report));
document.addEventListener("click", ({ target }) => {
  const shape = target.closest("[data-kernel]");
  if (shape) choose(kernels[shape.dataset.kernel]);
});
if (largest) choose(largest);
