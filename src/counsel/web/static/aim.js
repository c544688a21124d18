// Lets a click through only to the button that the person saw in that place.

const SETTLE_MILLISECONDS = 600; // longer than a double click, and than it takes to notice a change
const BUTTONS = "form[method=post]:not(#compose) button";

const settling = new WeakMap();
let pointer = null; // where a mouse rests
let slidUnder = null; // a button that came to the resting mouse, and not the mouse to it
let lastClick = { row: null, at: -Infinity };

const rowOf = (element) => element.closest("[id]:not(form)");
const buttonUnderPointer = () => (pointer && document.elementFromPoint(...pointer)?.closest(BUTTONS)) ?? null;

function places() {
  const buttons = [...document.querySelectorAll(BUTTONS)];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

function settle(button) {
  button.setAttribute("aria-disabled", "true");
  clearTimeout(settling.get(button));
  settling.set(button, setTimeout(() => button.removeAttribute("aria-disabled"), SETTLE_MILLISECONDS));
}

// Runs a change of the page. A button that it brings or moves takes no click for a moment, and the focus stays.
export function steadily(change) {
  const before = places();
  const aimedAt = buttonUnderPointer();
  const focused = document.activeElement;
  const focusedRow = focused.closest("[data-gone]") ?? rowOf(focused);
  const isFirst = before.size === 0;
  change();

  for (const [button, now] of places()) {
    const then = before.get(button);
    if (!then || Math.hypot(now.x - then.x, now.y - then.y) > 4) settle(button);
  }
  const under = buttonUnderPointer();
  if (under !== aimedAt && !isFirst) {
    const isOwnDoing = under && rowOf(under) === lastClick.row && performance.now() - lastClick.at < 5000;
    slidUnder = isOwnDoing ? null : under;
  }
  if (focused === document.body) return;
  const canKeep = focused.isConnected && getComputedStyle(focused).visibility === "visible";
  if (!canKeep && focusedRow) focusedRow.tabIndex = -1;
  (canKeep ? focused : focusedRow)?.focus({ preventScroll: true });
}

export function guardClicks(onRefused) {
  document.addEventListener("pointermove", (event) => {
    pointer = event.pointerType === "mouse" ? [event.clientX, event.clientY] : null;
    if (buttonUnderPointer() !== slidUnder) slidUnder = null;
  });
  document.addEventListener("click", (event) => {
    const button = event.target.closest(BUTTONS);
    if (!button || event.detail === 0) return; // a key presses the focused button, wherever that has moved
    const isRepeat = event.detail > 1 || performance.now() - lastClick.at < SETTLE_MILLISECONDS;
    if (event.detail > 1 || button === slidUnder || button.hasAttribute("aria-disabled")) {
      event.preventDefault();
      slidUnder = null;
      if (!isRepeat) onRefused();
    } else {
      lastClick = { row: rowOf(button), at: performance.now() };
      settle(button);
    }
  });
}
