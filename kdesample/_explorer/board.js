// The browser's side of `Board`: it draws the paths that Python sends, and reports the time and the clicks.

const SIDE = 700; // of a lane, in the units that all sizes here are in
const STEPS_A_SECOND = 4;
const TAIL = 1.5; // steps that trail behind a moving chain
const TRACED = 5; // chains whose whole trails show, until a point is dropped
const INK = "#22303cb0";
const ROWS = "#0b3c66";
const CHAINS = "#f08a3c";
const FOLLOWED = ["#009e73", "#8e24aa", "#000000", "#e4002b", "#0091ea", "#7a5c00"];

const PAGE = `
  <section id="summary"></section>
  <section id="race">
    <div id="clock">
      <button id="play">Play</button>
      <input type="range" aria-label="Time" min="0">
      <output></output>
      <button id="clear">Clear points</button>
    </div>
    <div id="lanes"></div>
  </section>`;

const LANE = `
  <figure class="lane">
    <figcaption></figcaption>
    <canvas role="img" title="Click to drop a point"></canvas>
    <p class="note" role="status"></p>
    <div class="scores"></div>
  </figure>`;

const pixel = ([across, up]) => [SIDE * across, SIDE * (1 - up)];

// From `Paths` in board.py to an array of paths, each an array of places.
function unpack({ length, places }) {
  const paths = [];
  for (let i = 0; i < places?.byteLength / 4; i++) {
    if (i % length === 0) paths.push([]);
    paths.at(-1).push([places.getInt16(4 * i, true) / 1000, places.getInt16(4 * i + 2, true) / 1000]);
  }
  return paths;
}

// The place on a path at a time that may fall between two steps.
function at(path, time) {
  const before = path[Math.min(Math.floor(time), path.length - 1)];
  const after = path[Math.min(Math.ceil(time), path.length - 1)];
  return before.map((value, k) => value + (time % 1) * (after[k] - value));
}

function drawDots(pen, places, colour, radius) {
  pen.fillStyle = colour;
  for (const place of places) {
    pen.beginPath();
    pen.arc(...pixel(place), radius, 0, 2 * Math.PI);
    pen.fill();
  }
}

function drawTrails(pen, paths, from, to, colour, width) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.lineJoin = "round";
  pen.beginPath();
  for (const path of paths) {
    pen.moveTo(...pixel(at(path, from)));
    for (let step = Math.ceil(from); step < to; step++) pen.lineTo(...pixel(at(path, step)));
    pen.lineTo(...pixel(at(path, to)));
  }
  pen.stroke();
}

// Clear a canvas, and give it as many pixels as it has on the screen.
function penOf(canvas, pixels) {
  canvas.width = canvas.height = pixels;
  const pen = canvas.getContext("2d");
  pen.scale(pixels / SIDE, pixels / SIDE);
  return pen;
}

function pictureOf(rows, pixels) {
  const picture = document.createElement("canvas");
  const radius = Math.min(Math.max(80 / Math.sqrt(rows.length), 2), 5);
  drawDots(penOf(picture, pixels), rows, `${ROWS}c0`, radius);
  return picture;
}

// The rows go over the chains, so that neither hides the other.
function drawLane({ canvas, paths, followed }, rows, time, isMoving) {
  const pen = penOf(canvas, rows.width);
  if (isMoving) drawTrails(pen, paths, Math.max(time - TAIL, 0), time, `${CHAINS}40`, 2);
  drawDots(pen, paths.map((path) => at(path, time)), `${CHAINS}dd`, 6.5);
  pen.drawImage(rows, 0, 0, SIDE, SIDE);
  if (!followed.length) drawTrails(pen, paths.slice(0, TRACED), 0, time, INK, 2);
  followed.forEach((path, i) => {
    drawTrails(pen, [path], 0, time, FOLLOWED[i], 3.5);
    drawDots(pen, [at(path, time)], "white", 13);
    drawDots(pen, [at(path, time)], FOLLOWED[i], 10);
  });
}

function render({ model, el }) {
  el.innerHTML = `<div id="board">${PAGE}</div>`;
  const find = (selector) => el.querySelector(selector);
  const figures = () => [...el.querySelectorAll(".lane")];
  const slider = find("input");
  const steps = model.get("steps");
  let time = model.get("step");
  let lanes = [];
  let rows = null;
  let frame = null; // the next one, while the race plays

  function send(name, value) {
    model.set(name, value);
    model.save_changes();
  }

  function draw() {
    for (const lane of lanes) drawLane(lane, rows, time, time < steps);
    const each = model.get("evals_per_step");
    slider.value = Math.round(time);
    find("output").textContent = `${Math.round(time) * each} of ${steps * each} scores`;
    find("#play").textContent = frame === null ? "Play" : "Pause";
    find("#clear").disabled = !model.get("dropped").length;
  }

  function seek(to) {
    time = to;
    if (Math.round(time) !== model.get("step")) send("step", Math.round(time));
    draw();
  }

  function pause(to) {
    cancelAnimationFrame(frame);
    frame = null;
    seek(to);
  }

  function play(from) {
    cancelAnimationFrame(frame);
    const started = performance.now();
    (function advance() {
      const now = from + (STEPS_A_SECOND * (performance.now() - started)) / 1000;
      if (now >= steps) return pause(steps);
      frame = requestAnimationFrame(advance);
      seek(now);
    })();
  }

  function drop({ target, offsetX, offsetY }) {
    if (!target.matches("canvas")) return;
    const place = [offsetX / target.clientWidth, 1 - offsetY / target.clientHeight];
    send("dropped", [...model.get("dropped"), place].slice(-model.get("most_dropped")));
    play(0);
  }

  function showSummary() {
    find("#summary").innerHTML = model.get("summary");
  }

  function showRows() {
    const pixels = Math.max(Math.round((devicePixelRatio * find("#lanes").clientWidth) / 2), 1);
    rows = pictureOf(unpack(model.get("rows")).flat(), pixels);
    draw();
  }

  function showScores() {
    figures().forEach((figure, i) => {
      figure.querySelector(".scores").innerHTML = model.get("scores")[i] ?? "";
    });
  }

  function showLanes() {
    const sent = model.get("lanes");
    find("#race").hidden = !sent.length;
    if (figures().length !== sent.length) {
      find("#lanes").innerHTML = LANE.repeat(sent.length);
      showScores();
    }
    lanes = figures().map((figure, i) => {
      const canvas = figure.querySelector("canvas");
      const followed = model.get("followed")[i];
      canvas.ariaLabel = figure.querySelector("figcaption").textContent = sent[i].name;
      figure.querySelector(".note").textContent = sent[i].note;
      return { canvas, paths: unpack(sent[i].paths), followed: followed ? unpack(followed) : [] };
    });
    draw();
  }

  slider.max = steps;
  slider.oninput = () => pause(slider.valueAsNumber);
  find("#play").onclick = () => (frame === null ? play(time < steps ? time : 0) : pause(Math.round(time)));
  find("#clear").onclick = () => send("dropped", []);
  find("#lanes").onclick = drop;
  model.on("change:rows", showRows);
  model.on("change:summary", showSummary);
  model.on("change:scores", showScores);
  for (const name of ["lanes", "followed", "dropped"]) model.on(`change:${name}`, showLanes);
  showRows();
  showSummary();
  showLanes();
  const resizing = new ResizeObserver(showRows);
  resizing.observe(find("#lanes"));
  return () => {
    resizing.disconnect();
    cancelAnimationFrame(frame);
  };
}

export default { render };
