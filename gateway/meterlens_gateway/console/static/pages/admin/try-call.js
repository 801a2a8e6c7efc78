// A form that sends one of the API's calls as the signed-in user, and shows the reply.

import { Problem, request, session } from "../../api.js";
import { fill, h } from "../../dom.js";
import { number } from "../../format.js";
import { ask } from "../../parts/dialogs.js";
import { field, link, notice, select } from "../../parts/widgets.js";

const MAX_SHOWN_CHARACTERS = 20_000;
const STREAM_MS = 5000;

/** Reads no more than is shown, and listens to a stream for a few seconds only. */
async function textOf(reply) {
  const type = reply.headers.get("Content-Type") ?? "";
  if (!reply.body || !/json|text/.test(type)) return (reply.body?.cancel(), type && `A file of type ${type}`);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  if (type.includes("event-stream")) setTimeout(() => reader.cancel(), STREAM_MS);
  let text = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    text += piece.value;
    if (text.length > MAX_SHOWN_CHARACTERS) {
      reader.cancel();
      return `${text.slice(0, MAX_SHOWN_CHARACTERS)}\n… The rest is not shown.`;
    }
  }
  return text && type.includes("json") ? JSON.stringify(JSON.parse(text), null, 2) : text;
}

function inputFor({ required, schema }) {
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  if (choices)
    return select({ required }, Object.fromEntries(["", ...choices].map((choice) => [choice, String(choice)])));
  return h("input", {
    required,
    placeholder: schema.type === "array" ? "Values, with commas between" : schema.examples?.[0],
  });
}

/** `example` is for a JSON body. The parameters' schemas hold no references. */
export function tryCall({ method, route, parameters = [], requestBody }, example) {
  if (!session.caller) return h("p", link("/", "Sign in"), " to try this call.");
  const inputs = parameters.filter((one) => one.in !== "header").map((one) => ({ ...one, input: inputFor(one) }));
  const text = example && h("textarea", { rows: 8, spellcheck: "false" }, JSON.stringify(example, null, 2));
  const file = requestBody && !text && h("input", { type: "file", required: true });
  const outcome = h("div.stack");
  const show = (tone, status, body) =>
    fill(outcome, notice(tone, status), body ? h("pre", { tabindex: 0 }, body) : null);

  async function send() {
    const value = (one) =>
      one.schema.type === "array" ? one.input.value.split(",").map((part) => part.trim()) : one.input.value;
    const filledRoute = route.replace(/{(\w+)}/g, (_, name) =>
      encodeURIComponent(inputs.find((one) => one.in === "path" && one.name === name).input.value),
    );
    const query = Object.fromEntries(inputs.filter((one) => one.in === "query").map((one) => [one.name, value(one)]));
    fill(outcome, h("p.muted", "Sending…"));
    const began = performance.now();
    try {
      const body = file ? file.files[0] : text?.value.trim() ? JSON.parse(text.value) : undefined;
      const reply = await request(method, filledRoute, { query, body });
      show("good", `Answered ${reply.status} in ${number(performance.now() - began)} ms`, await textOf(reply));
    } catch (error) {
      const isRefusal = error instanceof Problem && error.status;
      show(
        "danger",
        isRefusal ? `Refused with ${error.status}` : error.message,
        isRefusal && JSON.stringify({ ...error }, null, 2),
      );
    }
  }

  const warning = {
    title: `Send this ${method}?`,
    text: "It is no rehearsal: it acts on this installation's data, in your name.",
  };
  const onsubmit = (event) => {
    event.preventDefault();
    method === "GET" ? send() : ask({ ...warning, confirm: "Send it", danger: true, act: send });
  };
  return h(
    "form.stack",
    { onsubmit },
    h(
      "div.row.fields",
      inputs.map((one) => field(one.name, one.input)),
    ),
    (text || file) && field("Body", text || file),
    h("div", h("button.primary", "Send")),
    outcome,
  );
}
