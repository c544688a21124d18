// Fills the empty page that every address gives, keeps it live, and sends its forms. The server draws everything.

import { guardClicks, steadily } from "./aim.js";
import { clearSent, restoreDrafts } from "./drafts.js";
import { noteOutcome, patch } from "./patch.js";
import { KEY, isOfType, post, refusalIn, request } from "./server.js";

const PAGE_SECONDS = 20; // a page waits up to 10 s for an agent that hangs
const SILENT_SECONDS = 12; // the feed beats every 5 s
const ACTION_SECONDS = 55;
const RETRY_MILLISECONDS = 2000;

const byId = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let toastTimer;

function tell(text, isError) {
  const toast = byId("toast");
  toast.textContent = text;
  toast.className = isError ? "failed" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), isError ? 20000 : 6000);
}

const lost = new Set(); // "feed" or "page", while that gets no answer

function setLost(what, isLost) {
  isLost ? lost.add(what) : lost.delete(what);
  byId("offline").hidden = lost.size === 0;
  document.body.classList.toggle("offline", lost.size > 0);
}

let isLeaving = false;

function askToSignIn() {
  if (!isLeaving) sessionStorage.setItem("counsel-return-to", location.pathname + location.search);
  isLeaving = true;
  location.replace("/login");
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const outcomes = JSON.parse(fresh.getElementById("main").dataset.outcomes);
  const isFirst = !byId("main").dataset.pace;
  document.title = fresh.title;
  steadily(() => ["side", "main"].forEach((id) => patch(byId(id), fresh.getElementById(id), outcomes)));
  restoreDrafts();
  if (isFirst && history.state?.scrollY) scrollTo(0, history.state.scrollY);
  else if (isFirst && location.hash) location.replace(location.hash);
}

let isStale = false;
let isRefreshing = false;

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale && !isLeaving) {
    isStale = false;
    try {
      await request(location.pathname + location.search, PAGE_SECONDS, async (response) => {
        if (response.status === 401) return askToSignIn();
        if (isOfType(response, "text/html")) show(await response.text());
        else tell(await refusalIn(response), true);
      });
      setLost("page", false);
      await sleep(Number(byId("main").dataset.pace));
    } catch {
      setLost("page", true);
      isStale = true;
      await sleep(RETRY_MILLISECONDS);
    }
  }
  isRefreshing = false;
}

// A hidden tab lets go of its connection, since a browser has only six for a site.
let feed;

async function follow() {
  feed?.abort();
  const control = (feed = new AbortController());
  if (document.hidden || isLeaving) return;
  const listen = async (response, renew) => {
    if (response.status === 401) return askToSignIn();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; response.ok && !(part = await reader.read()).done; renew()) {
      setLost("feed", false);
      if (/\w/.test(part.value)) refresh(); // a beat has no letter
    }
  };
  await request("/events", SILENT_SECONDS, listen, { control }).catch(() => {});
  if (feed !== control || isLeaving) return;
  setLost("feed", true);
  await sleep(RETRY_MILLISECONDS);
  if (feed === control) follow();
}

async function signOut() {
  isLeaving = true;
  const answer = await post("/sign-out", {}, PAGE_SECONDS).catch((error) => ({ error: error.message }));
  if (answer.error) {
    isLeaving = false;
    tell(`You are still signed in. ${answer.error}`, true);
    return follow();
  }
  localStorage.removeItem(KEY);
  sessionStorage.clear();
  location.replace("/login");
}

async function send(form) {
  const fields = new FormData(form);
  try {
    const answer = await post(form.getAttribute("action"), fields, ACTION_SECONDS);
    tell(answer.error ?? answer.said, Boolean(answer.error));
    if (!answer.error) {
      clearSent(form, fields);
      noteOutcome(form.closest("[data-gone]") ?? form, answer.said);
    }
  } catch (error) {
    tell(`${error.message} Look whether this was done before you try again.`, true);
  }
  refresh();
}

function isConfirmed(form) {
  const amount = form.querySelector("[type=number]")?.valueAsNumber;
  const inDollars = amount?.toLocaleString("en-US", { style: "currency", currency: "USD" });
  return !form.dataset.confirm || confirm(form.dataset.confirm + (inDollars ? ` ${inDollars}?` : ""));
}

async function download({ dataset, textContent }) {
  const read = async (response) => (response.ok ? response.blob() : refusalIn(response));
  const file = await request(dataset.download, 120, read).catch((error) => error.message);
  if (!(file instanceof Blob)) return tell(file, true);
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: textContent });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const sending = new WeakSet();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (sending.has(form) || form.closest("[data-ended]") || !isConfirmed(form)) return;
  sending.add(form);
  await (form.getAttribute("action") === "/sign-out" ? signOut() : send(form));
  sending.delete(form);
});
document.addEventListener("click", ({ target }) => {
  if (target.dataset.download) download(target);
  else if (target.closest("a")) history.replaceState({ scrollY }, ""); // for Back
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat && event.target.closest("button")) event.preventDefault();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.closest("#compose")?.requestSubmit();
});
document.addEventListener("visibilitychange", follow);
guardClicks(() => tell("The page changed under your pointer, so nothing was done. Look, and click again.", true));
refresh();
follow();
