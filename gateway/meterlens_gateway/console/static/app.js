// Signs in, and shows the page that the address names.

import { get, session } from "./api.js";
import { fill, h } from "./dom.js";
import { accessPage } from "./pages/access.js";
import { alertsPage } from "./pages/alerts.js";
import { customerPage } from "./pages/customer.js";
import { importPage } from "./pages/import.js";
import { modelsPage } from "./pages/models.js";
import { overviewPage } from "./pages/overview.js";
import { customersPage, meterPage, metersPage } from "./pages/records.js";
import { referencePage } from "./pages/reference.js";
import { card, empty, field, form, heading, link, notice } from "./parts/widgets.js";

// A page is given the id in the address, and a signal that fires when the user leaves it.
const PAGES = {
  "": { title: "Overview", show: overviewPage },
  customers: { title: "Customers", show: (id) => (id ? customerPage(id) : customersPage()) },
  meters: { title: "Meters", show: (id) => (id ? meterPage(id) : metersPage()) },
  alerts: { title: "Alerts", show: alertsPage },
  import: { title: "Import", show: importPage },
  models: { title: "Models and jobs", show: modelsPage },
  access: { title: "Keys and webhooks", show: accessPage },
  reference: { title: "API reference", show: referencePage },
};

const [main, nav] = [document.querySelector("main"), document.querySelector("nav")];
let leaving = new AbortController();

async function signIn(key) {
  if (!/^[\x20-\x7e]+$/.test(key)) throw new Error("That is not an API key. Paste the whole key, and nothing else.");
  session.start(key);
  session.caller = await get("/v1/me");
  document.querySelector("#sign-out").hidden = false;
  document.querySelector("#synthetic").hidden = !session.caller.synthetic;
}

function signInPage(problem) {
  const messages = h("div.stack", problem && notice("danger", problem));
  const input = h("input", { name: "key", type: "password", required: true, autocomplete: "off" });
  const submit = (data) => signIn(data.get("key").trim()).then(show);
  const hint = h(
    "p.muted",
    h("code", "meterlens serve"),
    " prints the admin key on its first start, and the demo on every start.",
  );
  return [
    heading("Sign in"),
    h(
      "div.narrow",
      card("Your API key", hint, form(h("div.grow", field("Key", input)), "Sign in", messages, submit), messages),
    ),
  ];
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const handed = location.hash.match(/^#key=(.+)/)?.[1]; // how `meterlens demo` opens the console
  if (handed) history.replaceState(null, "", "#/");
  const key = handed ?? (session.caller ? null : session.key);
  const problem = key && (await signIn(key).catch((error) => error.message));
  if (signal.aborted) return;

  const address = location.hash.slice(2) || (location.pathname.endsWith("/docs") && !location.hash ? "reference" : "");
  const [name, id] = address.split("/");
  const tab = ([route, { title }]) => h("a", { href: `#/${route}`, "aria-current": route === name && "page" }, title);
  fill(nav, Object.entries(PAGES).map(tab));
  if (!Object.hasOwn(PAGES, name)) fill(main, heading("No such page"), empty(link("/", "Go to the overview")));
  else if (!session.caller && name !== "reference") fill(main, signInPage(problem));
  else fill(main, PAGES[name].show(id && decodeURIComponent(id), signal));
}

document.querySelector("#sign-out").addEventListener("click", session.end);
document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", () => show().then(() => (main.focus({ preventScroll: true }), scrollTo(0, 0))));
show();
