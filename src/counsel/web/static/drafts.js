// What a person has typed outlives a reload, another page and a new sign-in, for as long as the tab is open.

const FIELDS = "form[method=post] :is(textarea, [type=text])";

const restored = new WeakSet();
const nameOf = (field) => `draft ${field.form.getAttribute("action")} ${field.form.getAttribute("id")}`;

function save(field) {
  if (field.value) sessionStorage.setItem(nameOf(field), field.value);
  else sessionStorage.removeItem(nameOf(field));
}

export function restoreDrafts() {
  for (const field of document.querySelectorAll(FIELDS)) {
    if (!restored.has(field)) field.value ||= sessionStorage.getItem(nameOf(field)) ?? "";
    restored.add(field);
  }
}

// Takes out what was sent, and leaves what was typed since.
export function clearSent(form, sent) {
  for (const field of form.querySelectorAll(FIELDS)) {
    const text = sent.get(field.name);
    if (field.value.startsWith(text)) field.setRangeText("", 0, text.length);
    save(field);
  }
}

document.addEventListener("input", ({ target }) => target.matches(FIELDS) && save(target));
