// Layered layout, left to right. It gives each box, which has a width and a height, x and y, and each link the lanes that it runs through.
const LAYER_GAP = 46, BOX_GAP = 18, LANE_GAP = 5, MOST_LANES = 3000;

function layOut(boxes, links) {
  for (const box of boxes) Object.assign(box, { before: [], after: [], layer: 0 });
  const forward = withoutCycles(boxes, links);
  const layers = [];
  const place = box => (layers[box.layer] ??= []).push(box);
  boxes.filter(box => box.isLinked).forEach(place);
  addLanes(forward, place);
  const filled = layers.filter(Boolean);
  order(filled);
  align(filled);
  let x = 0;
  for (const layer of filled) {
    const right = x + Math.max(...layer.map(box => box.width));
    for (const box of layer) Object.assign(box, { x, right });
    x = right + LAYER_GAP;
  }
  placeLoners(boxes.filter(box => !box.isLinked), filled, x);
}

// Also sets layers: each box as far left as its sources allow, then as far right as its targets do.
function withoutCycles(boxes, links) {
  const out = new Map(boxes.map(box => [box, []]));
  for (const link of links) if (link.from !== link.to) out.get(link.from).push(link);
  const open = new Set(), finished = new Set(), forward = [];
  const visit = box => {
    open.add(box);
    for (const link of out.get(box).filter(link => !open.has(link.to))) {
      link.from.isLinked = link.to.isLinked = link.isForward = true;
      forward.push(link);
      if (!finished.has(link.to)) visit(link.to);
    }
    open.delete(box);
    finished.add(box);
  };
  for (const box of boxes) if (!finished.has(box)) visit(box);
  const targets = box => out.get(box).filter(link => link.isForward).map(link => link.to);
  for (const box of [...finished].reverse()) for (const to of targets(box)) to.layer = Math.max(to.layer, box.layer + 1);
  for (const box of finished) if (targets(box).length) box.layer = Math.min(...targets(box).map(to => to.layer)) - 1;
  return forward;
}

// A link that skips layers gets an empty box in each, so that it passes between cards. A source's links share them.
function addLanes(links, place) {
  let spare = MOST_LANES;
  for (const link of links) {
    const shared = (link.from.lanes ??= []);
    link.lanes = [];
    for (let layer = link.from.layer + 1; layer < link.to.layer && spare > 0; layer++) {
      if (!shared[layer]) {
        place((shared[layer] = { layer, width: 0, height: 0, before: [], after: [] }));
        spare--;
      }
      link.lanes.push(shared[layer]);
    }
    [link.from, ...link.lanes, link.to].reduce((left, right) => {
      if (!left.after.includes(right)) left.after.push(right), right.before.push(left);
      return right;
    });
  }
}

const mean = (values, otherwise) => (values.length ? values.reduce((a, b) => a + b) / values.length : otherwise);
const middle = box => box.y + box.height / 2;

function order(layers) {
  const number = layer => layer.forEach((box, index) => (box.rank = (index + 0.5) / layer.length));
  layers.forEach(number);
  for (let sweep = 0; sweep < 9; sweep++) {
    for (const layer of sweep % 2 ? [...layers].reverse() : layers) {
      for (const box of layer) box.rank = mean(box[sweep % 2 ? "after" : "before"].map(other => other.rank), box.rank);
      number(layer.sort((a, b) => a.rank - b.rank));
    }
  }
}

function align(layers) {
  for (const layer of layers) stack(layer, () => 0);
  for (let sweep = 0; sweep < 12; sweep++) {
    for (const layer of sweep % 2 ? [...layers].reverse() : layers) {
      stack(layer, box => mean([...box.before, ...box.after].map(middle), middle(box)) - box.height / 2);
    }
  }
}

// Each box as near to its wish as their order allows: neighbours that would overlap move as one block.
function stack(layer, wish) {
  const blocks = [];
  let offset = 0;
  layer.forEach((box, index) => {
    box.offset = offset;
    offset += box.height + (box.height || layer[index + 1]?.height ? BOX_GAP : LANE_GAP);
    let block = { boxes: [box], sum: wish(box) - box.offset };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).boxes.length >= block.sum / block.boxes.length) {
      const above = blocks.pop();
      block = { boxes: above.boxes.concat(block.boxes), sum: above.sum + block.sum };
    }
    blocks.push(block);
  });
  for (const { boxes, sum } of blocks) for (const box of boxes) box.y = box.offset + sum / boxes.length;
}

function placeLoners(loners, layers, width) {
  const step = loners.reduce((widest, box) => Math.max(widest, box.width), 0) + LAYER_GAP;
  const top = layers.flat().reduce((bottom, box) => Math.max(bottom, box.y + box.height + 2 * BOX_GAP), 0);
  const bottoms = Array(Math.max(Math.floor(width / step), Math.ceil(Math.sqrt(loners.length / 2)))).fill(top);
  for (const box of loners) {
    const layer = bottoms.indexOf(Math.min(...bottoms));
    Object.assign(box, { x: layer * step, right: layer * step + box.width, y: bottoms[layer] });
    bottoms[layer] += box.height + BOX_GAP;
  }
}

function route(link, startY, endY) {
  let x = link.from.x + link.from.width, y = startY, path = `M${x} ${y}`;
  if (link.from === link.to) return `${path}C${x + 36} ${y - 8} ${x + 36} ${endY + 8} ${x} ${endY}`;
  path += `H${(x = link.from.right)}`;
  const bendTo = (nextX, nextY) => {
    path += `C${x + LAYER_GAP / 2} ${y} ${nextX - LAYER_GAP / 2} ${nextY} ${nextX} ${nextY}`;
    y = nextY;
  };
  for (const lane of link.lanes ?? []) {
    bendTo(lane.x, lane.y);
    path += `H${(x = lane.right)}`;
  }
  bendTo(link.to.x, endY);
  return path;
}
