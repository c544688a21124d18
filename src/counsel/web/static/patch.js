// Brings the page to what the server has drawn, in place. That keeps the focus, what is typed and what is unfolded.
//
// An element with `data-gone` is a row. When the server no longer lists it, it stays where it is and shows its
// outcome, so that no other row takes its place. In a list with `data-steady`, new rows join at the end.

const KEPT_MILLISECONDS = 5 * 60_000;
const OWN_ATTRIBUTES = ["open", "tabindex", "aria-disabled"]; // set in the browser, and never by the server

const endedAt = new WeakMap();
const ownOutcomes = new WeakMap();

// Remembers what this person's action on a row has answered.
export function noteOutcome(row, text) {
  ownOutcomes.set(row, text);
}

// `outcomes` has what the server knows of rows that have gone, by a row's id or by its agent.
export function patch(shown, fresh, outcomes) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  endedAt.delete(shown);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }

  const unmatched = new Map();
  for (const node of shown.childNodes) {
    const key = identity(node);
    unmatched.has(key) ? unmatched.get(key).push(node) : unmatched.set(key, [node]);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const match = unmatched.get(identity(node))?.shift();
    if (match) patch(match, node, outcomes);
    return match ?? node;
  });
  for (const node of [...unmatched.values()].flat()) stays(node) ? end(node, outcomes) : node.remove();

  if (shown.hasAttribute("data-steady")) return shown.append(...wanted.filter((node) => node.parentNode !== shown));
  let next = shown.firstChild;
  for (const node of wanted) {
    while (endedAt.has(next)) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else shown.insertBefore(node, next);
  }
}

// A form for another action or another object is another node, so a button never changes its meaning.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    const next = node.nextElementSibling;
    return `${node.nodeName} before ${next ? identity(next) : ""}`;
  }
  const fields = node.tagName === "FORM" ? [...node.querySelectorAll("[type=hidden]")].map(({ value }) => value) : [];
  return JSON.stringify([node.tagName, node.getAttribute("id"), node.getAttribute("action"), fields]);
}

// Most rows with `data-fleeting` come and go by themselves, so one stays only if the person is busy with its list.
function stays(node) {
  if (!node.hasAttribute?.("data-gone")) return false;
  const isInUse = node.parentNode.matches(":hover, :focus-within");
  if (endedAt.has(node)) return isInUse || hasDraft(node) || Date.now() - endedAt.get(node) < KEPT_MILLISECONDS;
  return isInUse || ownOutcomes.has(node) || !node.hasAttribute("data-fleeting");
}

function hasDraft(row) {
  return [...row.querySelectorAll("[type=text]")].some((field) => field.value);
}

function end(row, outcomes) {
  if (!endedAt.has(row)) {
    endedAt.set(row, Date.now());
    row.setAttribute("data-ended", "");
    const outcome = Object.assign(document.createElement("p"), { id: `${row.getAttribute("id")}-outcome` });
    outcome.className = "outcome";
    (row.tagName === "TR" ? row.lastElementChild : row).append(outcome);
  }
  const id = row.getAttribute("id");
  const text = outcomes[id] ?? ownOutcomes.get(row) ?? outcomes[row.dataset.agent] ?? row.dataset.gone;
  const outcome = document.getElementById(`${id}-outcome`);
  if (outcome.textContent !== text) outcome.textContent = outcome.title = text;
}
