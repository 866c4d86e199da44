const element = (id) => document.getElementById(id);
const canvas = element("photo");
const colourOf = (found) => `hsl(${(found.class * 137 + 215) % 360} 75% 45%)`;
let photo = null;
let latestTurn = 0;

function say(text, isBad = false) {
  element("status").textContent = text;
  element("status").classList.toggle("bad", isBad);
}

// Paths are relative, so that the page also works behind a proxy's prefix.
async function post(path, body) {
  const token = element("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method: "POST", headers, body });
  if (response.status === 401) {
    element("token").hidden = false;
    throw new Error(token ? "The token is wrong." : "Enter this server's token.");
  }
  // An embedding may hold a NaN, which JSON has no word for.
  const text = await response.text();
  const reply = JSON.parse(text.replace(/("(?:[^"\\]|\\.)*")|NaN|-?Infinity/g, (_, quoted) => quoted ?? "null"));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function listModels() {
  const models = await post("v2/repository/index", "");
  if (models.some((model) => model.state !== "READY")) throw new Error("The models are still loading.");
  const names = models.filter((model) => model.takes_pictures).map((model) => model.name);
  if (names.length === 0) throw new Error("No model here has a recipe for images. Serve one with --recipe.");
  element("model").replaceChildren(...names.map((name) => new Option(name, name)));
  element("model").hidden = false;
}

// A mask is the lengths of runs outside and inside it in turn, down the columns.
function drawMask(pen, { size: [height], counts }) {
  let place = 0;
  pen.beginPath();
  counts.forEach((count, i) => {
    const end = place + count;
    while (i % 2 === 1 && place < end) {
      const length = Math.min(end - place, height - (place % height));
      pen.rect(Math.floor(place / height), place % height, 1, length);
      place += length;
    }
    place = end;
  });
  pen.globalAlpha = 0.45;
  pen.fill();
  pen.globalAlpha = 1;
}

function drawBox(pen, { box: [x0, y0, x1, y1], label }) {
  const unit = Math.max(canvas.width, canvas.height) / 300;
  pen.lineWidth = unit;
  pen.font = `${7 * unit}px system-ui, sans-serif`;
  pen.strokeRect(x0, y0, x1 - x0, y1 - y0);
  pen.fillRect(x0, y0, pen.measureText(label).width + 4 * unit, 10 * unit);
  pen.fillStyle = "white";
  pen.fillText(label, x0 + 2 * unit, y0 + 7.5 * unit);
}

function draw(bitmap, reply) {
  canvas.hidden = !bitmap;
  if (!bitmap) return;
  [canvas.width, canvas.height] = [bitmap.width, bitmap.height];
  const pen = canvas.getContext("2d");
  pen.drawImage(bitmap, 0, 0);
  for (const found of reply.detections ?? reply.segments ?? []) {
    pen.strokeStyle = pen.fillStyle = colourOf(found);
    if (found.mask) drawMask(pen, found.mask);
    if (reply.detections) drawBox(pen, found);
  }
}

function row(name, remark, share, colour = "") {
  const [item, title, note, bar] = ["li", "b", "span", "i"].map((tag) => document.createElement(tag));
  title.textContent = name;
  note.textContent = remark;
  bar.style.width = `${100 * share}%`;
  bar.style.background = colour;
  item.append(title, note, bar);
  return item;
}

function rowsOf(reply) {
  if (reply.values) return reply.values.map((each) => row(each.label, `${each.value}`, 0));
  if (reply.embedding) return [row("embedding", `${reply.embedding.length} numbers`, 0)];
  if (reply.outputs) return reply.outputs.map((each) => row(each.name, `${each.datatype} [${each.shape}]`, 0));
  return (reply.top ?? reply.detections ?? reply.segments).map((found) => {
    const share = found.probability ?? found.score ?? found.pixels / (reply.width * reply.height);
    return row(found.label, `${(100 * share).toFixed(1)}%`, share, reply.top ? "" : colourOf(found));
  });
}

async function update() {
  const turn = ++latestTurn;
  const file = photo;
  element("answers").replaceChildren();
  try {
    if (!element("model").value) await listModels();
    if (!file) return say("");
    say(`${file.name}…`);
    // A browser cannot show every format that the server reads.
    const bitmap = await createImageBitmap(file).catch(() => null);
    if (turn !== latestTurn) return;
    draw(bitmap, {});
    const start = performance.now();
    const reply = await post(`v2/models/${encodeURIComponent(element("model").value)}/infer`, file);
    if (turn !== latestTurn) return;
    const rows = rowsOf(reply);
    say(`${file.name}, in ${Math.round(performance.now() - start)} ms${rows.length ? "" : ": nothing found"}`);
    element("answers").replaceChildren(...rows);
    draw(bitmap, reply);
  } catch (error) {
    if (turn === latestTurn) say(error.message, true);
  }
}

function take(files) {
  if (files.length === 0) return;
  photo = files[0];
  update();
}

element("file").onchange = (event) => take(event.target.files);
element("model").onchange = element("token").onchange = update;
document.onpaste = (event) => take(event.clipboardData.files);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  element("drop").classList.toggle("over", event.type === "dragover");
  if (event.type === "drop") take(event.dataTransfer.files);
};
update();
