// Pan and zoom, by mouse, wheel, touch and keyboard, with a small map of what is out of sight.
const stage = byId("stage");
const camera = { x: 0, y: 0, scale: 1 };
const SMALLEST = 0.08, LARGEST = 2.5, READABLE = 0.85, MARGIN = 36, KEY_STEP = 80;
let extent = { left: 0, top: 0, right: 0, bottom: 0 }, room = { width: 0, height: 0 };

function moveCamera(change) {
  const { x, y, scale } = Object.assign(camera, change);
  byId("world").style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  const seen = { x: -x / scale, y: -y / scale, width: room.width / scale, height: room.height / scale };
  for (const [name, value] of Object.entries(seen)) byId("map-window").setAttribute(name, value);
  const isAllSeen = seen.x <= extent.left && seen.y <= extent.top && seen.x + seen.width >= extent.right && seen.y + seen.height >= extent.bottom;
  byId("map").classList.toggle("needless", isAllSeen || extent.right === extent.left);
}

function drawMap(boxes) {
  const most = (pick, side) => (boxes.length ? boxes.map(side).reduce((a, b) => pick(a, b)) : 0);
  const left = most(Math.min, box => box.x), right = most(Math.max, box => box.x + box.width);
  const top = most(Math.min, box => box.y), bottom = most(Math.max, box => box.y + box.height);
  extent = { left, top, right, bottom };
  byId("map").setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  byId("map-cards").setAttribute("d", boxes.map(box => `M${box.x} ${box.y}h${box.width}v${box.height}h${-box.width}z`).join(""));
}

function measureStage() {
  room = { width: stage.clientWidth, height: stage.clientHeight };
}

function zoom(factor, x = room.width / 2, y = room.height / 2) {
  const scale = Math.min(LARGEST, Math.max(SMALLEST, camera.scale * factor)), ratio = scale / camera.scale;
  moveCamera({ scale, x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio });
}

// With an anchor, text stays readable: if not all boxes fit so, those around the anchor do.
function frame(anchor) {
  const { left, top, right, bottom } = extent, width = room.width, height = room.height - MARGIN;
  const fitting = Math.min(1.15, (width - 2 * MARGIN) / (right - left), (height - 2 * MARGIN) / (bottom - top));
  const scale = Math.max(fitting, anchor ? READABLE : SMALLEST);
  const offset = (low, high, space, wanted) => {
    const half = (space / 2 - MARGIN) / scale;
    const centre = high - low <= 2 * half + 1 || !anchor ? (low + high) / 2 : Math.min(high - half, Math.max(low + half, wanted));
    // An edge of the graph that is nearly in sight is brought in.
    return space / 2 - (centre > low + half && centre < low + 1.3 * half ? low + half : centre) * scale;
  };
  moveCamera({
    scale,
    x: offset(left, right, width, anchor && anchor.x + anchor.width / 2),
    y: offset(top, bottom, height, anchor && anchor.y + (anchor.selectedY ?? Math.min(anchor.height, height) / 2)),
  });
}

byId("cards").addEventListener("focusin", ({ target }) => {
  if (!target.matches(":focus-visible")) return;
  const inner = target.getBoundingClientRect(), outer = stage.getBoundingClientRect();
  const shift = (low, high) => Math.max(outer[low] + MARGIN - inner[low], Math.min(0, outer[high] - 2 * MARGIN - inner[high]));
  moveCamera({ x: camera.x + shift("left", "right"), y: camera.y + shift("top", "bottom") });
});
stage.addEventListener("keydown", event => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const move = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (move) moveCamera({ x: camera.x + move[0] * KEY_STEP, y: camera.y + move[1] * KEY_STEP });
  if (factor) zoom(factor);
});
byId("map").onclick = event => {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("map").getScreenCTM().inverse());
  moveCamera({ x: room.width / 2 - x * camera.scale, y: room.height / 2 - y * camera.scale });
};

const pointers = new Map();
let dragged = 0;
const inStage = event => [event.clientX - stage.offsetLeft, event.clientY - stage.offsetTop];

stage.addEventListener("wheel", event => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : event.deltaMode ? 0.05 : 0.0015)), ...inStage(event));
}, { passive: false });
stage.addEventListener("pointerdown", event => {
  pointers.set(event.pointerId, inStage(event));
  dragged = 0;
});
addEventListener("pointermove", event => {
  if (!pointers.has(event.pointerId)) return;
  const [oldX, oldY] = pointers.get(event.pointerId), [x, y] = inStage(event);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  pointers.set(event.pointerId, [x, y]);
  dragged += Math.hypot(x - oldX, y - oldY);
  if (other) zoom(Math.hypot(x - other[0], y - other[1]) / Math.hypot(oldX - other[0], oldY - other[1]), ...other);
  else moveCamera({ x: camera.x + x - oldX, y: camera.y + y - oldY });
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, event => pointers.delete(event.pointerId));
// The end of a drag is no click.
stage.addEventListener("click", event => event.detail && dragged > 5 && event.stopPropagation(), true);
for (const button of document.querySelectorAll("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom));
