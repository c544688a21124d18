// Trades the token after the # for a session. The key goes where only this origin can read it.

import { KEY, post, request } from "./server.js";

const RETURN_TO = "counsel-return-to";

async function signIn() {
  const token = location.hash.slice(1);
  if (!token || document.hidden) return; // a page that is only preloaded must not use the link up
  history.replaceState(null, "", location.pathname);
  try {
    const answer = await post("/sign-in", { token }, 30);
    if (answer.error) throw new Error(answer.error);
    localStorage.setItem(KEY, answer.key);
    location.replace(location.origin + (sessionStorage.getItem(RETURN_TO) ?? "/"));
    sessionStorage.removeItem(RETURN_TO);
  } catch (error) {
    document.getElementById("outcome").textContent = error.message;
  }
}

async function offerWayBack() {
  const isSignedIn = await request("/needs", 30, (response) => response.ok, { method: "HEAD" }).catch(() => false);
  document.getElementById("signed-in").hidden = !isSignedIn;
}

addEventListener("hashchange", signIn);
document.addEventListener("visibilitychange", signIn);
if (!location.hash && localStorage.getItem(KEY)) offerWayBack();
signIn();
