// Shows the page that the address names, within the frame of the menu and the account.

import { session } from "./api.js";
import { fill, h } from "./dom.js";
import { ROLES } from "./format.js";
import { resumeSession, signInPage, signOut } from "./pages/sign-in.js";
import { empty, heading, link, notice } from "./parts/widgets.js";
import { home, isInMenu, mayOpen, PAGES } from "./routes.js";
import { beginVisit, keepScroll } from "./visit.js";

const GROUPS = ["Customers", "Safety", "Network", "Marketing", "Data", "Administration"];

const part = (selector) => document.querySelector(selector);
const main = part("main");

function showFrame(current) {
  const entry = (name) => h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, PAGES[name].title);
  const groups = GROUPS.map((group) => {
    const names = Object.keys(PAGES).filter((name) => PAGES[name].group === group && isInMenu(name));
    return names.length > 0 && h("div", { role: "group", "aria-label": group }, h("small", group), names.map(entry));
  });
  fill(part("nav"), groups);
  part("nav [aria-current]")?.scrollIntoView({ block: "nearest" });
  part("#menu").ariaExpanded = "false";
  const { caller } = session;
  part("#account").hidden = !caller;
  part("#synthetic").hidden = !caller?.synthetic;
  if (!caller) return;
  const roles = caller.roles.map((role) => ROLES[role]).join(", ");
  fill(part("#person"), caller.name ?? "Admin key", h("small", roles || "Signed in with a key"));
}

async function content({ name, id, signal }) {
  if (!session.caller && name !== "reference") return signInPage(show);
  if (!Object.hasOwn(PAGES, name)) return [heading("No such page"), empty(link("/", "Go to your start page"))];
  if (!mayOpen(name)) return [heading(PAGES[name].title), notice("warning", "Your role does not include this page.")];
  const page = await ((id && PAGES[name].showOne) || PAGES[name].show)();
  return !signal.aborted && page(id, signal);
}

async function show() {
  await resumeSession();
  if (!location.hash && location.pathname.endsWith("/docs")) history.replaceState(null, "", "#/reference");
  if (session.caller && /^(#\/?(\?.*)?)?$/.test(location.hash)) history.replaceState(null, "", `#/${home()}`);
  const visit = beginVisit();
  visit.title(PAGES[visit.name]?.title ?? "Sign in");
  showFrame(visit.name);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(main, h("div", { "aria-busy": "true" }));
  const shown = await content(visit).catch(() =>
    notice("danger", "The page could not be loaded. Reload to try again."),
  );
  if (visit.signal.aborted) return;
  fill(main, shown);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  keepScroll(main, visit.signal);
}

history.scrollRestoration = "manual";
part("#sign-out").addEventListener("click", signOut);
part("#skip").addEventListener("click", () => main.focus());
part("#menu").addEventListener("click", ({ target }) => (target.ariaExpanded = String(target.ariaExpanded !== "true")));
addEventListener("hashchange", show);
show();
