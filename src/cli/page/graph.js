// The fused graph, in layers from top to bottom. An edge that skips layers runs in a lane on the right.

const box = { width: 122, height: 47, gap: 6, rise: 18, lane: 7, letters: 18 };
const mostInLayer = 3;

/** Each kernel takes the first layer with room below its producers. One that has none stays where it runs. */
function assignLayers(nodes) {
  const layers = [];
  // Kernels are listed in the order in which they run, so producers come first.
  for (const node of nodes) {
    const producers = node.kernel.producers.map((number) => nodes[number]);
    for (const producer of producers) producer.readers.push(node);
    node.layer = greatest(producers.length > 0 ? producers.map(({ layer }) => layer + 1) : [layers.length - 1]);
    while (layers[node.layer]?.length === mostInLayer) ++node.layer;
    (layers[node.layer] ??= []).push(node);
  }
  return layers;
}

/** Gives each node that has distant readers the innermost free lane, and returns how many lanes there are. */
function assignLanes(layers) {
  const freeFrom = [];
  for (const node of layers.flat()) {
    const last = greatest(node.readers.map((reader) => reader.layer));
    if (last <= node.layer + 1) continue;
    const free = freeFrom.findIndex((layer) => layer <= node.layer);
    node.lane = free >= 0 ? free : freeFrom.length;
    freeFrom[node.lane] = last;
  }
  return freeFrom.length;
}

function fusedGraph({ kernels }) {
  const nodes = kernels.map((kernel) => ({ kernel, readers: [] }));
  const layers = assignLayers(nodes);
  const lanes = assignLanes(layers);
  const pitch = box.width + box.gap;
  const breadth = pitch * greatest(layers.map((layer) => layer.length));
  for (const layer of layers) {
    layer.forEach((node, place) => {
      node.x = breadth / 2 + (place - (layer.length - 1) / 2) * pitch;
      node.y = 2 + node.layer * (box.height + box.rise);
    });
  }

  const bend = (x0, y0, x1) => `C${x0} ${y0 + box.rise * 0.7} ${x1} ${y0 + box.rise * 0.3} ${x1} ${y0 + box.rise}`;
  const drawEdge = (from, to) => {
    const start = from.y + box.height;
    if (to.layer === from.layer + 1) return `M${from.x} ${start}${bend(from.x, start, to.x)}`;
    const lane = breadth + (from.lane + 0.5) * box.lane;
    const [leaves, arrives] = [from.x + box.width / 3, to.x + box.width / 3];
    return `M${leaves} ${start}${bend(leaves, start, lane)}V${to.y - box.rise}${bend(lane, to.y - box.rise, arrives)}`;
  };

  const hottest = greatest(kernels.map((kernel) => kernel.share)) || 1;
  const shorten = (text) => (text.length > box.letters ? `${text.slice(0, box.letters - 1)}…` : text);
  // The names of a model's nodes are paths, which differ at their ends.
  const endOf = (name) => (name.length > box.letters ? `…${name.slice(1 - box.letters)}` : name);
  const drawNode = ({ kernel, x, y }) =>
    shapeOf(
      kernel,
      "g",
      { transform: `translate(${x} ${y})`, style: `--heat: ${6 + (44 * kernel.share) / hottest}%` },
      svg("rect", { x: -box.width / 2, width: box.width, height: box.height, rx: 5 }),
      svg("text", { y: 14 }, shorten(kernel.main_operators.join(" "))),
      svg("text", { y: 27 }, endOf(kernel.origins[0] ?? "")),
      svg("text", { y: 40 }, kernel.calls > 0 ? `${seconds(kernel.seconds)} · ${percent(kernel.share)}` : "not run"),
    );
  const width = breadth + lanes * box.lane;
  return svg(
    "svg",
    { width, viewBox: `0 0 ${width} ${layers.length * (box.height + box.rise)}` },
    nodes.flatMap((node) => node.readers.map((reader) => svg("path", { class: "edge", d: drawEdge(node, reader) }))),
    nodes.map(drawNode),
  );
}
