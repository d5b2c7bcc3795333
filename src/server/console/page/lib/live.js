// Keeping the page up to date: the status is read once a second, and whatever depends on it follows.

import { get } from "./api.js";

const PERIOD = 1000;
const tasks = new Set();
let status, report;

/** Keys for `Scope.watch`. */
export const always = (now) => now.time;
export const onChange = (now) => now.changes;
// No counter tells of a scheduled change that comes due, so this one also differs every few seconds.
export const onUpdate = (now) => `${now.changes} ${now.updates} ${Math.floor(now.time / 5000)}`;

async function run(task) {
  if (!status || task.isRunning || task.seen === task.key(status) || performance.now() < task.restsUntil) return;
  const began = performance.now();
  [task.isRunning, task.seen] = [true, task.key(status)];
  try {
    await task.load();
    task.trouble = undefined;
  } catch (error) {
    // What is not there will not be until something changes.
    if (error.status !== 404) task.seen = undefined;
    task.trouble = error.message;
  }
  // What is slow to read is read less often, so that watching it does not keep the server busy.
  [task.isRunning, task.restsUntil] = [false, began + 4 * (performance.now() - began)];
  if (task.isStale) refresh(task);
  reportTasks();
}

const reportTasks = () => report([...tasks].find((task) => task.trouble)?.trouble);

function refresh(task) {
  Object.assign(task, { isStale: task.isRunning, seen: undefined, restsUntil: 0 });
  run(task);
}

/** Reads the status until the page is closed, except while it is hidden. */
export async function startPulse({ onStatus, onTrouble }) {
  report = onTrouble;
  for (;;) {
    try {
      if (!document.hidden) {
        status = await get("/v1/console/status");
        onStatus(status);
        reportTasks();
        tasks.forEach(run);
      }
    } catch (error) {
      report(`${error.message} What is shown may be out of date.`);
      tasks.forEach((task) => (task.seen = undefined));
    }
    await new Promise((resolve) => setTimeout(resolve, PERIOD));
  }
}

/** The tasks of one part of the page, which end with it. */
export class Scope {
  #endings = [];

  /** Calls `load` now, and whenever `key` of the status differs. Returns a function that calls it once more. */
  watch(key, load) {
    const task = { key, load };
    tasks.add(task);
    this.onClose(() => tasks.delete(task));
    queueMicrotask(() => run(task));
    return () => refresh(task);
  }

  /** Calls `draw` whenever an element changes size. */
  onResize(element, draw) {
    const observer = new ResizeObserver(() => requestAnimationFrame(draw));
    observer.observe(element);
    this.onClose(() => observer.disconnect());
  }

  onClose(ending) {
    this.#endings.push(ending);
  }

  close() {
    this.#endings.splice(0).forEach((ending) => ending());
  }
}

/** Turns counters into rates, each over its last few readings. */
export class Meter {
  #readings = new Map();

  rate(name, total, time) {
    // A counter starts again when apps are deployed.
    const earlier = (this.#readings.get(name) ?? []).filter((reading) => reading.total <= total).slice(-3);
    this.#readings.set(name, [...earlier, { total, time }]);
    const [first] = earlier;
    return first && time > first.time ? ((total - first.total) * 1000) / (time - first.time) : undefined;
  }
}
