// Fetches the page again and changes only what differs, so forms, selection and scroll stay put.

const LEAST_REST_MS = 2000;
// Rest this many times as long as the server worked, so a slow store is asked less often.
const REST_FACTOR = 25;
const MOST_REST_MS = 30000;

const main = document.querySelector("main");
const stale = document.getElementById("stale");

const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;
const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

function selected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

function patchText(old, fresh) {
  if (old.data === fresh.data) return;
  if (old.parentNode.matches(".log")) {
    if (fresh.data.startsWith(old.data)) return old.appendData(fresh.data.slice(old.length));
    if (!atEnd(old.parentNode)) return; // someone is reading lines that the server has dropped
  }
  if (!selected(old)) old.data = fresh.data;
}

function patchChildren(parent, source) {
  const wanted = [...source.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  let old = parent.firstChild;
  const drop = () => {
    const gone = old;
    old = old.nextSibling;
    if (!selected(gone)) gone.remove();
  };
  for (const fresh of wanted) {
    while (old?.id && !ids.has(old.id)) drop();
    // What has an id is kept wherever it now stands, since it may hold a half-filled form.
    const kept = fresh.id && document.getElementById(fresh.id);
    if (kept && kept.parentNode === parent) while (old && old !== kept) drop();
    if (old && alike(old, fresh)) {
      patch(old, fresh);
      old = old.nextSibling;
    } else {
      parent.insertBefore(fresh, old);
    }
  }
  while (old) drop();
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) return patchText(old, fresh);
  if (old.isEqualNode(fresh) || old.matches("select, details[open]")) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

function followLog() {
  const log = main.querySelector(".log");
  if (log) log.scrollTop = log.scrollHeight;
}

async function refresh() {
  const response = await fetch(location.href);
  const text = await response.text();
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!response.ok) return page.querySelector("h1")?.textContent ?? text;
  const log = main.querySelector(".log");
  const following = !log || (atEnd(log) && !selected(log));
  document.title = page.title;
  patch(main, page.querySelector("main"));
  if (following) followLog();
  return "";
}

async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

followLog();
let took = 0;
while (main.hasAttribute("data-live")) {
  const rest = Math.min(Math.max(LEAST_REST_MS, REST_FACTOR * took), MOST_REST_MS);
  await new Promise((resolve) => setTimeout(resolve, rest));
  await visible();
  const began = performance.now();
  const problem = await refresh().catch(() => "The dashboard is not answering");
  took = performance.now() - began;
  stale.textContent = `This page is out of date. ${problem}`;
  stale.hidden = !problem || Boolean(document.getElementById("problem"));
}
