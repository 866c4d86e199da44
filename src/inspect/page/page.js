// Fills the page from the report. Names reach it only as text nodes, never as markup.
const byId = id => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") made.onclick = value;
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("drawing").namespaceURI, tag), attributes, children);

function replace(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

function scaled(number, unit = "") {
  if (number === null) return "?";
  let step = 0;
  for (; number >= 999.5 && step < 6; step++) number /= 1000;
  return `${Number(number.toPrecision(3))} ${" kMGTPE"[step].trim()}${unit}`.trim();
}
const shortened = (text, most) => text.length > most ? `${text.slice(0, most - 1)}\u2026` : text;
const shareOf = flops => report.flops > 0 ? 100 * (flops ?? 0) / report.flops : 0;
const valueText = value => `${value.name}  ${value.type}`;
const factRow = (name, text) => html("tr", {}, html("th", {}, name), html("td", {}, text));
const headings = (words, numbers) => html("tr", {}, ...words.map(word => html("th", {}, word)),
  ...numbers.map(word => html("th", {class: "number"}, word)));

function costCells(item) {
  const share = `${shareOf(item.flops).toFixed(1)}%`;
  return [
    html("td", {class: "number"}, scaled(item.parameters)),
    html("td", {class: "number"}, scaled(item.flops)),
    html("td", {class: "number share", style: `--share: ${share}`}, share),
  ];
}

// The summary.

function showSummary() {
  document.title = byId("title").textContent = report.model.split("/").at(-1);
  const figures = [[scaled(report.bytes, "B"), ""], [report.nodes.toLocaleString("en"), "nodes"],
    [scaled(report.parameters), "parameters"], [scaled(report.flops), "FLOPs"]];
  replace(byId("figures"),
    figures.map(([figure, word]) => html("span", {}, html("b", {}, figure), ` ${word}`)));
  replace(byId("warnings"), report.warnings.map(warning => html("div", {class: "warning"},
    html("div", {}, warning.problem), html("div", {}, `Cure: ${warning.cure}`))));

  const listed = (object, format) => Object.entries(object).map(format).join(", ");
  const recipe = report.recipe && {...report.recipe, labels: report.recipe.labels?.length ?? 0};
  replace(byId("facts"), [
    ...report.inputs.map(value => factRow("Input", valueText(value))),
    ...report.outputs.map(value => factRow("Output", valueText(value))),
    factRow("Opsets", `${listed(report.opsets, pair => pair.join(" "))} (IR ${report.ir_version})`),
    factRow("FLOPs at", listed(report.shapes, ([name, shape]) => `${name} [${shape}]`)),
    factRow("Recipe", recipe ? JSON.stringify(recipe, null, 1).replaceAll('"', "").slice(1, -1) : "none"),
    ...Object.entries(report.providers).map(([name, operators]) =>
      factRow(`On ${name}`, listed(operators, ([op, count]) => `${count} ${op}`))),
    ...report.declined.map(each => factRow("Declined", `${each.nodes.length} ${each.op}: ${each.reason}`)),
    ...Object.entries(report.metadata).map(([key, value]) =>
      factRow("Metadata", `${key} = ${shortened(value, 200)}`)),
  ]);
  replace(byId("operators"), [
    headings(["Operator"], ["Count", "Parameters", "FLOPs", "Share"]),
    ...report.operators.map(each => html("tr", {}, html("td", {}, each.op),
      html("td", {class: "number"}, each.count), ...costCells(each))),
  ]);
}

// The graph. Only the rows in sight are drawn, so that its size costs little.

function makeNodes() {
  const makers = new Map();
  const add = (node, inputs, outputs) => {
    node.sources = [...new Set(inputs.map(name => makers.get(name)))].filter(Boolean);
    for (const output of outputs) makers.set(output.name, node);
    return node;
  };
  return [
    ...report.inputs.map(value => add({value}, [], [value])),
    ...report.layers.map(layer => layer.node = add({layer}, layer.inputs, layer.outputs)),
    ...report.outputs.map(value => add({value}, [value.name], [])),
  ];
}

const rows = layOut(makeNodes());
const margin = nodeWidth / 2 + 30, topMargin = 48;
const [leftmost, rightmost] = (rows ?? []).flat().reduce(
  ([least, most], item) => [Math.min(least, item.x), Math.max(most, item.x)], [0, 0]);
const costliest = report.layers.reduce((most, layer) => Math.max(most, layer.flops ?? 0), 1);
const providers = Object.keys(report.providers);
const colourOf = provider => provider === "cpu" ? "#8a94a6" : "#1fa971";
const viewport = byId("viewport");
let zoom = 1, chosen = null;

function drawWire(from, to, row) {
  const top = row * rowPitch, start = top - rowPitch + nodeHeight, middle = (start + top) / 2;
  const curve = `M${from.x},${start}C${from.x},${middle} ${to.x},${middle} ${to.x},${top}`;
  const isChosen = from.origin === chosen || to === chosen;
  return svg("path", {
    class: isChosen ? "wire chosen" : "wire",
    d: to.isLane ? `${curve}v${nodeHeight}` : curve,
  });
}

function drawNode(node) {
  const {layer} = node, value = node.value ?? layer.outputs[0];
  const box = {width: nodeWidth, height: nodeHeight, rx: 5};
  const flops = layer?.flops >= 1000 ? scaled(layer.flops) : "";
  const group = svg("g", {
    class: `node${layer ? "" : " end"}${node === chosen ? " chosen" : ""}`,
    transform: `translate(${node.x - nodeWidth / 2},${node.row * rowPitch})`,
    onclick: () => choose(node === chosen ? null : node),
  }, svg("title", {}, layer?.name || value?.name || ""), svg("rect", {class: "box", ...box}));
  if (layer?.flops) group.append(svg("rect", {class: "heat", ...box, opacity: 0.6 * layer.flops / costliest}));
  if (layer?.provider) {
    group.append(svg("rect", {x: 2, y: 4, width: 4, height: nodeHeight - 8, fill: colourOf(layer.provider)}));
  }
  group.append(
    svg("text", {class: "op", x: 11, y: 16}, shortened(layer?.op ?? value.name, flops ? 11 : 17)),
    svg("text", {x: nodeWidth - 6, y: 16, "text-anchor": "end"}, flops),
    svg("text", {x: 11, y: 31}, shortened(value?.type.replace(/^float32 /, "") ?? "", 22)));
  return group;
}

function draw() {
  if (rows === null) {
    viewport.replaceChildren(html("p", {style: "margin: 60px 20px"}, "The graph is too tangled to draw."));
    return;
  }
  const width = rightmost - leftmost + 2 * margin, height = rows.length * rowPitch + 2 * topMargin;
  fill(byId("drawing"), {
    width: width * zoom, height: height * zoom,
    viewBox: `${leftmost - margin} ${-topMargin} ${width} ${height}`,
  }, []);
  const first = Math.max(0, Math.floor(viewport.scrollTop / zoom / rowPitch) - 8);
  const inSight = rows.slice(first, first + viewport.clientHeight / zoom / rowPitch + 16);
  replace(byId("drawing"), [
    ...inSight.flatMap((items, i) =>
      items.flatMap(item => item.above.map(from => drawWire(from, item, first + i)))),
    ...inSight.flat().filter(item => !item.isLane).map(drawNode),
  ]);
}

function centreOn(x, row) {
  viewport.scrollLeft = (x - leftmost + margin) * zoom - viewport.clientWidth / 2;
  viewport.scrollTop = (row * rowPitch + topMargin) * zoom - viewport.clientHeight / 3;
  draw();
}

function zoomBy(factor) {
  const x = (viewport.scrollLeft + viewport.clientWidth / 2) / zoom + leftmost - margin;
  const row = ((viewport.scrollTop + viewport.clientHeight / 3) / zoom - topMargin) / rowPitch;
  zoom = Math.min(2, Math.max(0.125, zoom * factor));
  draw();
  centreOn(x, row);
}

function choose(node) {
  chosen = node;
  byId("details").hidden = node === null;
  const layer = node?.layer;
  const facts = !layer ? [factRow("Value", node ? valueText(node.value) : "")] : [
    factRow(layer.op, layer.name),
    ...layer.inputs.map(name => factRow("Input", name)),
    ...layer.weights.map(value => factRow("Weight", valueText(value))),
    ...layer.outputs.map(value => factRow("Output", valueText(value))),
    factRow("Cost", `${scaled(layer.flops)} FLOPs (${shareOf(layer.flops).toFixed(1)}%), ` +
      `${scaled(layer.parameters)} parameters`),
    factRow("Provider", layer.provider ?? (providers.length > 0 ? "folded or fused away" : "none")),
  ];
  const table = html("table", {});
  replace(table, facts);
  byId("details").replaceChildren(table);
  draw();
}

// The list of layers.

const pageLength = 200;

function showLayers(most = pageLength) {
  const words = byId("search").value.toLowerCase(), order = byId("order").value;
  const layers = report.layers.filter(
    layer => `${layer.name} ${layer.op} ${layer.provider ?? ""}`.toLowerCase().includes(words));
  if (order !== "graph") layers.sort((a, b) => b[order] - a[order]);
  const reveal = node => {
    choose(node);
    if (rows !== null) centreOn(node.x, node.row);
  };
  replace(byId("layers"), [
    headings(["Layer", "Operator", "Provider"], ["Parameters", "FLOPs", "Share"]),
    ...layers.slice(0, most).map(layer => html("tr", {onclick: () => reveal(layer.node)},
      html("td", {}, layer.name || (layer.outputs[0]?.name ?? "")),
      html("td", {class: "whole"}, shortened(layer.op, 20)),
      html("td", {class: "whole"}, layer.provider ?? ""), ...costCells(layer))),
  ]);
  byId("more").hidden = layers.length <= most;
  byId("more").textContent = `Show more (${layers.length - most} left)`;
  byId("more").onclick = () => showLayers(2 * most);
}

replace(byId("legend"),
  providers.map(name => html("span", {style: `border-color: ${colourOf(name)}`}, name)));
byId("search").oninput = byId("order").onchange = () => showLayers();
byId("smaller").onclick = () => zoomBy(Math.SQRT1_2);
byId("larger").onclick = () => zoomBy(Math.SQRT2);
viewport.onscroll = window.onresize = draw;
showSummary();
showLayers();
draw();
centreOn(0, 0);
