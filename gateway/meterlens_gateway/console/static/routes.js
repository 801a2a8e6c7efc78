// The console's pages: who may open each, and the module that builds it.

import { session } from "./api.js";

/** A page's module is fetched when it is first opened. */
const from = (file, name) => () => import(`./pages/${file}.js`).then((module) => module[name]);

// A page's function is given the id in the address, and a signal that fires when the user leaves. With an id,
// `showOne` comes before `show`. A page with a `group` is in the menu for its `roles` or for all who may open it.
export const PAGES = {
  customers: {
    title: "Customers",
    group: "Customers",
    needs: ["records:read"],
    show: from("records", "customersPage"),
    showOne: from("customer/customer", "customerPage"),
  },

  meters: {
    title: "Meters",
    group: "Customers",
    needs: ["records:read"],
    show: from("records", "metersPage"),
    showOne: from("meter/meter", "meterPage"),
  },

  alerts: {
    title: "Alerts",
    group: "Safety",
    needs: ["alerts:read"],
    roles: ["safety"],
    show: from("safety/alerts", "alertsPage"),
  },

  unwatched: {
    title: "Unwatched meters",
    group: "Safety",
    needs: ["alerts:read"],
    roles: ["safety"],
    show: from("safety/safety", "unwatchedPage"),
  },

  exemptions: {
    title: "Exemptions",
    group: "Safety",
    needs: ["alerts:read"],
    roles: ["safety"],
    show: from("safety/safety", "exemptionsPage"),
  },

  report: {
    title: "Safety report",
    group: "Safety",
    needs: ["alerts:read"],
    roles: ["safety"],
    show: from("safety/safety", "reportPage"),
  },

  shortlist: {
    title: "Homes to visit",
    group: "Safety",
    needs: ["appliances:read"],
    roles: ["safety"],
    show: from("safety/safety", "shortlistPage"),
  },

  contacts: {
    title: "Alert contacts",
    group: "Safety",
    needs: ["admin"],
    show: from("safety/contacts", "contactsPage"),
    showOne: from("safety/contacts", "deliveriesPage"),
  },

  network: {
    title: "Network",
    group: "Network",
    needs: ["forecasts:read", "records:read"],
    roles: ["planner"],
    show: from("network/network", "networkPage"),
    showOne: from("network/demand", "groupPage"),
  },

  portfolio: {
    title: "Portfolio",
    group: "Network",
    needs: ["forecasts:read"],
    roles: ["planner"],
    show: from("network/demand", "portfolioPage"),
  },

  campaigns: {
    title: "Campaigns",
    group: "Marketing",
    needs: ["offers:read"],
    roles: ["campaigns"],
    show: from("marketing/campaigns", "campaignsPage"),
    showOne: from("marketing/campaigns", "campaignPage"),
  },

  offers: {
    title: "Offers",
    group: "Marketing",
    needs: ["offers:read"],
    roles: ["campaigns"],
    show: from("marketing/offers", "offersPage"),
    showOne: from("marketing/offers", "offerPage"),
  },

  audiences: {
    title: "Audiences",
    group: "Marketing",
    needs: ["offers:read"],
    roles: ["campaigns"],
    show: from("marketing/audiences", "audiencesPage"),
    showOne: from("marketing/audiences", "audiencePage"),
  },

  overview: {
    title: "Overview",
    group: "Data",
    needs: ["records:read"],
    roles: ["steward"],
    show: from("data/overview", "overviewPage"),
    showOne: from("data/overview", "coveragePage"),
  },

  reporting: {
    title: "Meter reporting",
    group: "Data",
    needs: ["records:read"],
    roles: ["steward"],
    show: from("data/overview", "reportingPage"),
  },

  import: {
    title: "Import",
    group: "Data",
    needs: ["records:write"],
    show: from("imports/import", "importPage"),
  },

  imports: {
    title: "Import history",
    group: "Data",
    needs: ["records:read"],
    roles: ["steward"],
    show: from("imports/imports", "importsPage"),
    showOne: from("imports/imports", "receiptPage"),
  },

  sources: {
    title: "Sources",
    group: "Data",
    needs: ["records:read", "records:write", "sources:write"],
    show: from("sources/sources", "sourcesPage"),
    showOne: from("sources/sources", "sourcePage"),
  },

  tariffs: {
    title: "Tariffs",
    group: "Data",
    needs: ["records:read", "records:write"],
    show: from("data/tariffs", "tariffsPage"),
  },

  fleet: {
    title: "Fleet runs",
    group: "Data",
    needs: ["models:read", "models:write"],
    show: from("data/fleet", "fleetPage"),
    showOne: from("data/fleet", "outcomesPage"),
  },

  models: {
    title: "Models and jobs",
    group: "Data",
    needs: ["models:read"],
    show: from("models/models", "modelsPage"),
  },

  access: {
    title: "Access",
    group: "Administration",
    needs: ["admin"],
    show: from("admin/access", "accessPage"),
  },

  audit: {
    title: "Audit log",
    group: "Administration",
    needs: ["admin"],
    show: from("admin/access", "auditPage"),
  },

  reference: {
    title: "API reference",
    group: "Administration",
    needs: [],
    roles: ["steward"],
    show: from("admin/reference", "referencePage"),
  },
};

// Where each role starts. Someone with several starts at the first.
const HOMES = {
  safety: "alerts",
  agent: "customers",
  planner: "network",
  campaigns: "campaigns",
  steward: "overview",
  admin: "overview",
};

export const mayOpen = (name) => Object.hasOwn(PAGES, name) && PAGES[name].needs.every(session.may);

export function isInMenu(name) {
  const { group, roles } = PAGES[name];
  const held = session.caller?.roles ?? [];
  const worksThere = !roles || !held.length || held.some((role) => role === "admin" || roles.includes(role));
  return Boolean(group) && mayOpen(name) && worksThere;
}

export function home() {
  const own = Object.keys(HOMES).filter((role) => session.caller.roles.includes(role));
  return [...own.map((role) => HOMES[role]), "overview", ...Object.keys(PAGES)].find(mayOpen);
}
