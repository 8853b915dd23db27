// @ts-check
// An ndt7 client, with round trips timed on a second connection beside the load.

/** @typedef {"download" | "upload"} Test */
/** @typedef {{summary: string, evidence: string, advice: string}} Finding */
/**
 * @typedef {object} Result What the server adds to its last measurement.
 * @property {number | null} bits_per_second
 * @property {Record<string, number | string | null> | null} tcp
 * @property {number | null} seconds
 * @property {Finding[] | null} findings
 * @property {Finding | null} if_busy In place of the findings, by whether this device kept up.
 * @property {Finding | null} if_idle
 * @property {boolean} overlapped
 * @property {string | null} error
 */

const SECONDS = Math.min(10, Number(new URLSearchParams(location.search).get("duration")) || 10);

/** How long the server may say nothing. */
const SILENCE_MILLIS = 8000;
const SILENT = "The server stopped answering.";

/** @type {Set<WebSocket>} */
const sockets = new Set();
let running = false;

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {string} text
 */
function add(parent, tag, text = "", className = "") {
  const element = Object.assign(document.createElement(tag), { textContent: text, className });
  parent.append(element);
  return element;
}

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} millis */
function time(millis) {
  return `${millis.toFixed(millis < 0.1 ? 3 : millis < 10 ? 1 : 0)} ms`;
}

/**
 * By nearest rank, as the command line does.
 * @param {number[]} samples
 * @param {number} share
 */
function quantile(samples, share) {
  return [...samples].sort((a, b) => a - b)[Math.ceil(samples.length * share) - 1];
}

/**
 * @param {string} path
 * @param {string} protocol
 * @returns {Promise<WebSocket>}
 */
function connect(path, protocol) {
  const url = new URL(path, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.username = url.password = "";
  url.search = `client_name=browser&duration=${SECONDS}`;
  if (document.body.dataset.pass) url.searchParams.set("access_token", document.body.dataset.pass);
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url, protocol);
    socket.binaryType = "arraybuffer";
    sockets.add(socket);
    socket.onopen = () => resolve(socket);
    socket.onclose = () => reject(new Error("Cannot reach the server. Reload the page and try again."));
  });
}

/** @param {number} millis */
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/**
 * For what a server answers at once, however many tests wait.
 * @template Answer
 * @param {Promise<Answer>} answer
 */
function promptly(answer) {
  return Promise.race([answer, sleep(SILENCE_MILLIS).then(() => Promise.reject(new Error(SILENT)))]);
}

/**
 * Opens a test's connection, which a server with a queue leaves unanswered until its turn.
 * @param {Test} test
 * @returns {Promise<{socket: WebSocket, hasWaited: boolean}>}
 */
async function awaitTurn(test) {
  const opening = connect(`ndt/v7/${test}`, "net.measurementlab.ndt.v7");
  for (let hasWaited = false; ; hasWaited = true) {
    const socket = await Promise.race([opening, sleep(1000)]);
    if (socket instanceof WebSocket) return { socket, hasWaited };
    // Not a second WebSocket, which a browser holds back until the first is open.
    const opened = await Promise.race([opening, promptly(fetch("speed.css", { cache: "no-store" }))]);
    if (opened instanceof WebSocket) return { socket: opened, hasWaited };
    find("#status").textContent = "Waiting for the server, which runs other tests first…";
  }
}

/** Follows how late the page's timers are, until the returned function is called for the share of the time. */
function timeOwnWork() {
  const [began, gap] = [performance.now(), 10];
  let [ticks, timer] = [0, 0];
  const tick = () => {
    ticks++;
    timer = setTimeout(tick, gap);
  };
  tick();
  return () => {
    clearTimeout(timer);
    return 1 - (ticks * gap) / (performance.now() - began);
  };
}

/**
 * Times round trips, one at a time, until the returned function is called for them.
 * @param {number} gap
 */
async function timeRoundTrips(gap) {
  const socket = await promptly(connect("echo", "goodput.echo"));
  /** @type {number[]} */
  const samples = [];
  let sentAt = 0;
  const ping = () => {
    sentAt = performance.now();
    if (socket.readyState === WebSocket.OPEN) socket.send("");
  };
  socket.onmessage = () => {
    samples.push(performance.now() - sentAt);
    setTimeout(ping, gap);
  };
  setTimeout(ping, gap);
  return () => {
    socket.close();
    return samples;
  };
}

/**
 * @param {Test} test
 * @param {number} bitsPerSecond
 */
function showRate(test, bitsPerSecond) {
  const power = bitsPerSecond >= 999.5e6 ? 3 : bitsPerSecond >= 999.5e3 ? 2 : 1;
  find(`#${test} .figure`).textContent = threeDigits(bitsPerSecond / 1000 ** power);
  find(`#${test} .unit`).textContent = `${" kMG"[power]}bit/s`;
}

/**
 * @param {Test} test
 * @param {{seconds: number, bytes: number}[]} counts The server's totals so far.
 */
function showGraph(test, counts) {
  const rates = counts.slice(1).map((count, n) => (count.bytes - counts[n].bytes) / (count.seconds - counts[n].seconds));
  const highest = Math.max(1, ...rates);
  const points = rates.map((rate, n) => `${(100 * counts[n + 1].seconds) / SECONDS},${29 - (27 * rate) / highest}`);
  find(`#${test} polyline`).setAttribute("points", points.join(" "));
}

/**
 * Keeps about a tenth of a second of data waiting in the browser, and no more.
 * @param {WebSocket} socket
 */
function fill(socket) {
  const payload = new Uint8Array(1 << 20);
  for (let at = 0; at < payload.length; at += 65536) crypto.getRandomValues(payload.subarray(at, at + 65536));
  const began = performance.now();
  let queued = 0;
  const refill = () => {
    if (socket.readyState !== WebSocket.OPEN) return;
    const sent = queued - socket.bufferedAmount;
    const wanted = Math.min(1 << 25, Math.max(1 << 17, (100 * sent) / Math.max(50, performance.now() - began)));
    const size = Math.min(payload.length, 2 ** Math.floor(Math.log2(wanted / 8)));
    for (let waiting = socket.bufferedAmount; waiting < wanted; waiting += size) {
      socket.send(payload.subarray(0, size));
      queued += size;
    }
    setTimeout(refill, 4);
  };
  refill();
}

/**
 * Runs one direction. Its figure is the server's count of what was delivered.
 * @param {Test} test
 * @param {WebSocket} socket
 * @returns {Promise<Result>}
 */
function transfer(test, socket) {
  const counts = [{ seconds: 0, bytes: 0 }];
  if (test === "upload") fill(socket);
  return new Promise((resolve, reject) => {
    let heard = performance.now();
    const watchdog = setInterval(() => {
      const silence = performance.now() - heard;
      if (silence > 2000) find(`#${test} .latency`).textContent = `Nothing has arrived for ${Math.round(silence / 1000)} s`;
      if (silence > SILENCE_MILLIS) reject(new Error(SILENT));
    }, 500);
    socket.onmessage = ({ data }) => {
      heard = performance.now();
      if (typeof data !== "string") return;
      const { AppInfo: info, Goodput: result } = JSON.parse(data);
      if (result) {
        clearInterval(watchdog);
        socket.close();
        return result.error ? reject(new Error(`The test failed: ${result.error}.`)) : resolve(result);
      }
      find(`#${test} .latency`).textContent = "";
      counts.push({ seconds: info.ElapsedTime / 1e6, bytes: info.NumBytes });
      showRate(test, (8e6 * info.NumBytes) / info.ElapsedTime);
      showGraph(test, counts);
    };
    socket.onclose = ({ reason }) => {
      clearInterval(watchdog);
      reject(new Error(reason ? `Refused: ${reason}.` : "The connection to the server was lost."));
    };
  });
}

/**
 * @param {Test} test
 * @param {Result} result
 * @param {number} busy The share of the time in which the page was busy.
 */
function showVerdict(test, result, busy) {
  const instead = busy > 0.6 ? result.if_busy : busy < 0.3 ? result.if_idle : null;
  const card = add(find("#verdicts"), "section", "", "card");
  add(card, "h2", `What the server saw of the ${test}`);
  for (const finding of instead ? [instead] : (result.findings ?? [])) {
    add(card, "h3", finding.summary);
    add(card, "p", finding.evidence);
    add(card, "p", finding.advice, "advice");
  }
  add(card, "p", "Round trips here are TCP's, on the test's own connection. The latency above was timed by the page, with the browser's delays.", "latency");
  if (result.overlapped) add(card, "p", "Another test ran on the server at the same time, and may have shared the path.");
  /** @type {[string, string, (value: number) => string][]} */
  const counters = [
    ["retransmits", "Retransmits", (count) => count.toLocaleString("en")],
    ["base_rtt_seconds", "Minimum RTT", (seconds) => time(1000 * seconds)],
    ["rtt_seconds", "Mean RTT", (seconds) => time(1000 * seconds)],
    ["congestion_window_bytes", "Largest congestion window", (bytes) => `${threeDigits(bytes / 1024)} KiB`],
    ["receive_window_limited_seconds", "Limited by the receive window", (seconds) => `${seconds.toFixed(1)} s`],
    ["send_buffer_limited_seconds", "Limited by the send buffer", (seconds) => `${seconds.toFixed(1)} s`],
  ];
  const list = result.tcp && add(card, "dl");
  for (const [name, label, show] of counters) {
    const value = result.tcp?.[name];
    if (!list || typeof value !== "number") continue;
    add(list, "dt", label);
    add(list, "dd", show(value));
  }
}

/** @param {Test} test */
function clear(test) {
  find(`#${test} .figure`).textContent = "–";
  for (const part of ["unit", "latency"]) find(`#${test} .${part}`).textContent = "";
  delete find(`#${test}`).dataset.bitsPerSecond;
  showGraph(test, []);
}

/** Says whether it had to wait for its turn. @param {Test} test */
async function measure(test) {
  const { socket, hasWaited } = await awaitTurn(test);
  find("#status").textContent = `Measuring the ${test}…`;
  const [timing, stopOwnTiming] = [timeRoundTrips(100).catch(() => () => []), timeOwnWork()];
  const result = await transfer(test, socket).catch((error) => {
    stopOwnTiming();
    // The running figure of a broken test is no result.
    clear(test);
    throw error;
  });
  const busy = stopOwnTiming();
  const loaded = (await timing)();
  if (result.bits_per_second !== null) {
    showRate(test, result.bits_per_second);
    find(`#${test}`).dataset.bitsPerSecond = String(result.bits_per_second);
  }
  if (loaded.length > 0) {
    const [median, worst] = [0.5, 0.99].map((share) => time(quantile(loaded, share)));
    find(`#${test} .latency`).textContent = `Latency under load ${median}, at worst ${worst}`;
  }
  showVerdict(test, result, busy);
  return hasWaited;
}

async function measureIdle() {
  find("#status").textContent = "Measuring the idle latency…";
  const stopTiming = await timeRoundTrips(20);
  await sleep(700);
  const idle = stopTiming();
  return idle.length > 0 ? quantile(idle, 0.5) : Infinity;
}

/** @param {number} millis */
function showIdle(millis) {
  find("#idle").textContent = Number.isFinite(millis) ? `Idle latency ${time(millis)}` : "";
}

async function runAll() {
  const idle = await measureIdle();
  showIdle(idle);
  const hasWaited = running && (await measure("download"));
  if (running) await measure("upload");
  // The test that it waited for may have loaded the path.
  if (running && hasWaited) showIdle(Math.min(idle, await measureIdle()));
}

function closeAll() {
  for (const socket of sockets) {
    socket.close();
    // A close behind megabytes of data takes long to be answered.
    socket.dispatchEvent(new CloseEvent("close"));
  }
  sockets.clear();
}

async function toggle() {
  const [button, status] = [find("#start"), find("#status")];
  if (button.textContent === "Stop") {
    running = false;
    return closeAll();
  }
  running = true;
  button.textContent = "Stop";
  status.className = find("#idle").textContent = find("#verdicts").textContent = "";
  clear("download");
  clear("upload");
  const failure = await runAll().catch((/** @type {Error} */ error) => error.message);
  status.textContent = running ? failure ?? "Done." : "Stopped.";
  status.className = running && failure ? "failed" : "";
  running = false;
  closeAll();
  button.textContent = "Start again";
}

find("#server").textContent = location.hostname;
find("#start").addEventListener("click", toggle);
