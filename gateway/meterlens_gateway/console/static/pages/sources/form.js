// The dialog that adds or edits a source. What it has no field for is kept as it is.

import { call, everyItem, get, path } from "../../api.js";
import { fill, h } from "../../dom.js";
import { entriesOf } from "../../format.js";
import { checkbox, field, loaded, select, timezoneInput } from "../../parts/widgets.js";
import { PROFILES } from "../imports/outcome.js";
import { KINDS } from "../imports/wording.js";

export const SOURCES = "/v1/sources";
export const PLACES = { folder: "Folder", sftp: "SFTP server", s3: "S3 bucket", url: "URL" };

const DAYS = { mon: "Mon", tue: "Tue", wed: "Wed", thu: "Thu", fri: "Fri", sat: "Sat", sun: "Sun" };
const NEW = {
  place: { type: "folder" },
  kind: "readings",
  options: {},
  pattern: "*",
  settle_s: 120,
  final_line_break: true,
  credentials_set: [],
  schedule: {
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    every_minutes: 60,
    due_on: Object.keys(DAYS),
  },
};
const CREDENTIALS = { sftp: ["user", "password", "private_key"], s3: ["access_key_id", "secret_access_key"] };

const input = (name, value, attributes) => h("input", { name, value, autocomplete: "off", ...attributes });
const needed = (name, value, attributes) => input(name, value, { required: true, ...attributes });
const hidden = (name) => input(name, null, { type: "password", autocomplete: "new-password" });

function placeFields(type, place, hasCredentials) {
  const kept = hasCredentials && h("small", "Leave the credentials empty to keep those that are stored.");
  if (type === "folder") {
    return field("Folder", needed("folder", place.folder), "One that whoever runs Meterlens has allowed.");
  }
  if (type === "sftp") {
    return [
      field("Host", needed("host", place.host)),
      field("Port", needed("port", place.port ?? 22, { type: "number" })),
      field("Folder (optional)", input("folder", place.folder)),
      field("Host keys", input("host_keys", place.host_keys?.join(", ")), "SHA256:…  A test shows the server's."),
      field("User", input("user")),
      field("Password", hidden("password"), "The user's, or the private key's."),
      field("Private key (optional)", h("textarea", { name: "private_key", rows: 2, spellcheck: "false" })),
      kept,
    ];
  }
  if (type === "s3") {
    return [
      field("Endpoint", needed("server", place.server, { type: "url" }), "Such as https://s3.eu-west-2.amazonaws.com"),
      field("Region", needed("region", place.region ?? "us-east-1")),
      field("Bucket", needed("bucket", place.bucket)),
      field("Folder (optional)", input("folder", place.folder)),
      field("Access key", input("access_key_id")),
      field("Secret key", hidden("secret_access_key")),
      kept,
    ];
  }
  return [
    field(
      "URL",
      input("url", null, { required: !hasCredentials }),
      "{date} in it is today, and {date-7} a week ago. Only its server is shown again, since the rest can hold a key.",
    ),
    field("Header (optional)", hidden("header"), "Such as Authorization: Bearer …"),
    kept,
  ];
}

function fileFields(source) {
  return [
    field("File names", needed("pattern", source.pattern), "Such as usage-*.csv, or */*.csv for one folder down."),
    field(
      "Marker file (optional)",
      input("marker", source.marker),
      "What the sender writes once a file is complete, such as {name}.done. It is the surest sign.",
    ),
    field("Without a marker, seconds to stay unchanged", needed("settle_s", source.settle_s, { type: "number" })),
    checkbox("Final line break: text files must end with one", {
      name: "final_line_break",
      checked: source.final_line_break,
    }),
    field(
      "Name of the file that is due (optional)",
      input("name_due", source.schedule.name_due),
      "Such as usage-{date-1:%Y%m%d}.csv, for yesterday's. Without it, any new file will do.",
    ),
  ];
}

function scheduleFields({ timezone, every_minutes: minutes, due_by: dueBy, due_on: days }) {
  const day = ([value, label]) => checkbox(label, { name: "due_on", value, checked: days.includes(value) });
  return [
    field("Minutes between looks", needed("every_minutes", minutes, { type: "number", min: 1 })),
    field("Raise an alarm if no file has come by (optional)", input("due_by", dueBy, { type: "time" })),
    h("fieldset", h("legend", "On these days"), Object.entries(DAYS).map(day)),
    field("Time zone of the schedule", timezoneInput({ required: true, value: timezone })),
  ];
}

function readingFields(kind, source) {
  const profile = loaded(async () => {
    const names = (await everyItem(PROFILES)).filter(({ options }) => options.kind === kind).map(({ name }) => name);
    // One that has been deleted stays in the list, so that saving cannot drop it unnoticed.
    if (source.profile && source.kind === kind) names.push(source.profile);
    const labels = { "": "None", ...Object.fromEntries(names.map((name) => [name, name])) };
    const hint = "Preview a file on the Import page, and save its answers as a profile.";
    return field("Profile", select({ name: "profile" }, labels, source.profile), hint);
  });
  const site = kind === "weather" && input("site_id", source.options.site_id);
  return [profile, site && field("Weather site, if the files name none", site)];
}

function placeAndCredentials(type, text, before) {
  if (type === "url") {
    if (!text("url") && text("header")) throw new Error("Give the URL again with a new header.");
    if (!text("url")) return { place: before };
    const [, server, rest] = text("url").match(/^(https?:\/\/[^/?#]+)\/?(.*)$/i) ?? [];
    if (!server) throw new Error("The URL must start with https://.");
    const [, name, value] = text("header").match(/^([^:]*):\s*(.*)$/) ?? [];
    if (text("header") && !name) throw new Error("Write the header as a name, a colon and a value.");
    return { place: { type, server }, credentials: { path: `/${rest}`, headers: name && { [name]: value } } };
  }
  const given = (names) => Object.fromEntries(names.filter(text).map((name) => [name, text(name)]));
  const place = { type, ...given(["folder", "host", "server", "region", "bucket"]) };
  if (type === "sftp")
    Object.assign(place, { port: Number(text("port")), host_keys: entriesOf(text("host_keys"), ",") });
  const credentials = given(CREDENTIALS[type] ?? []);
  return { place, ...(Object.keys(credentials).length && { credentials }) };
}

function requestFrom(data, source) {
  const text = (name) => (name === "password" ? data.get(name) : data.get(name)?.trim()) ?? "";
  const { site_id: _, ...options } = source.options;
  const hasFiles = data.has("pattern");
  return {
    ...placeAndCredentials(text("type"), text, source.place),
    kind: text("kind"),
    profile: data.has("profile") ? text("profile") || null : source.profile,
    options: { ...options, ...(text("site_id") && { site_id: text("site_id") }) },
    ...(hasFiles && {
      pattern: text("pattern"),
      marker: text("marker") || null,
      settle_s: Number(text("settle_s")),
      final_line_break: data.has("final_line_break"),
    }),
    since: source.since,
    order: source.order,
    max_bytes: source.max_bytes,
    schedule: {
      ...source.schedule,
      timezone: text("timezone"),
      every_minutes: Number(text("every_minutes")),
      due_by: text("due_by") || null,
      due_on: data.getAll("due_on"),
      name_due: text("name_due") || null,
    },
  };
}

/** Describes the dialog for a source, or for a new one, which is paused until it has been tested and started. */
export function sourceDialog(existing, onSaved) {
  const source = existing ?? NEW;
  const [place, files, reading] = [h("div.stack"), h("div.stack"), h("div.stack")];
  function showPlace(type) {
    const isSame = type === source.place.type;
    fill(place, placeFields(type, isSame ? source.place : {}, isSame && source.credentials_set.length > 0));
    fill(files, type !== "url" && fileFields(source));
  }
  const showReading = (kind) => fill(reading, readingFields(kind, source));
  showPlace(source.place.type);
  showReading(source.kind);
  return {
    title: existing ? `Edit ${existing.name}` : "Add a source",
    fields: [
      !existing && field("Name", needed("name")),
      field("Where", select({ name: "type", onchange: (e) => showPlace(e.target.value) }, PLACES, source.place.type)),
      place,
      field("Holds", select({ name: "kind", onchange: (e) => showReading(e.target.value) }, KINDS, source.kind)),
      reading,
      scheduleFields(source.schedule),
      files,
    ],
    confirm: "Save",
    async act(data) {
      const name = existing?.name ?? data.get("name").trim();
      if (!existing && (await get(SOURCES)).items.some((other) => other.name === name)) {
        throw new Error(`There is a source ${name} already.`);
      }
      const body = { ...requestFrom(data, source), ...(!existing && { paused: true }) };
      onSaved(await call("PUT", SOURCES + path`/${name}`, { body }));
      return existing ? `${name} was saved.` : `${name} was added. Test it, and then start it.`;
    },
  };
}
