// Lays a graph out in rows, top to bottom. A value that skips rows gets one lane through them,
// which all its readers share.
const nodeWidth = 148, nodeHeight = 38, rowPitch = 64, nodeGap = 16, laneGap = 10;
const mostLanes = 2e6;

// Puts each node just below its lowest source, and then lets side branches sink to their readers.
function assignRows(nodes) {
  for (const node of nodes) {
    node.row = node.sources.reduce((row, source) => Math.max(row, source.row + 1), 0);
    node.readers = [];
    for (const source of node.sources) source.readers.push(node);
  }
  for (const node of nodes.toReversed()) {
    if (node.readers.length === 0 || node.readers.length < node.sources.length) continue;
    node.row = node.readers.reduce((row, reader) => Math.min(row, reader.row - 1), Infinity);
  }
  for (const node of nodes) {
    node.lastRow = node.readers.reduce((row, reader) => Math.max(row, reader.row), node.row);
  }
}

// Sets each item's x as near to its wish as it can be without overlap, by pooling neighbours.
function spread(items) {
  items.sort((a, b) => a.wish - b.wish);
  const pools = [];
  let offset = 0;
  for (const item of items) {
    const width = item.isLane ? laneGap : nodeWidth + nodeGap;
    item.x = offset + width / 2;
    offset += width;
    const pool = {sum: item.wish - item.x, count: 1};
    while (pools.length > 0 && pools.at(-1).sum / pools.at(-1).count > pool.sum / pool.count) {
      const left = pools.pop();
      pool.sum += left.sum;
      pool.count += left.count;
    }
    pools.push(pool);
  }
  let next = 0;
  for (const pool of pools) {
    for (let i = 0; i < pool.count; i++) items[next++].x += pool.sum / pool.count;
  }
}

// `nodes` are in order, each with its `sources`. Returns rows of nodes and lanes, each with an x and
// the items `above` that feed it, or null for a graph that is too tangled to draw.
function layOut(nodes) {
  assignRows(nodes);
  if (nodes.reduce((sum, node) => sum + node.lastRow - node.row, 0) > mostLanes) return null;
  const rows = [];
  for (const node of nodes) (rows[node.row] ??= []).push(node);

  let carriers = new Map();  // By node: the item that holds its result in the row above.
  for (let row = 0; row < rows.length; row++) {
    const items = rows[row] ??= [];
    for (const node of items) {
      node.origin = node;
      node.above = node.sources.map(source => carriers.get(source));
    }
    for (const [origin, item] of carriers) {
      if (origin.lastRow > row) items.push({isLane: true, origin, above: [item]});
    }
    for (const item of items) {
      // Nodes follow nodes, and drift to the middle, so that a long chain runs straight.
      const nodesAbove = item.above.filter(each => !each.isLane);
      const guides = nodesAbove.length > 0 ? nodesAbove : item.above;
      const mean = guides.reduce((sum, each) => sum + each.x, 0) / Math.max(guides.length, 1);
      item.wish = item.isLane ? 0.97 * mean + 0.01 : 0.6 * mean;
    }
    spread(items);
    carriers = new Map(items.map(item => [item.origin, item]));
  }
  return rows;
}
