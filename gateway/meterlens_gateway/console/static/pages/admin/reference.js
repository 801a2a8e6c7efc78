// The API reference, drawn from /openapi.json.

import { get } from "../../api.js";
import { fill, h } from "../../dom.js";
import { badge, card, empty, field, fold, heading, loaded, prose, table } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { tryCall } from "./try-call.js";

const MAX_EXAMPLE_TEXT = 100;

/** So that "opt out" finds `opted_out`, `opt_outs` and "opt-out". */
const stems = (text) =>
  (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).map((word) => word.replace(/(?<=...)(ing|ed|es|s|e)$/, ""));
const shortened = (_, value) =>
  typeof value === "string" && value.length > MAX_EXAMPLE_TEXT
    ? `${value.slice(0, 40)}… (whole under “Try it”)`
    : value;

class Reference {
  constructor(description) {
    this.schemas = description.components.schemas;
    this.operations = Object.entries(description.paths).flatMap(([route, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({ ...operation, route, method: method.toUpperCase() })),
    );
    for (const one of this.operations) one.texts = this.searchTexts(one);
  }

  /** Follows a reference, and looks past "or null". */
  resolve(schema) {
    const choices = schema.anyOf?.filter((choice) => choice.type !== "null");
    if (choices?.length === 1) return this.resolve(choices[0]);
    return schema.$ref ? this.schemas[schema.$ref.split("/").at(-1)] : schema;
  }

  typeOf(schema) {
    if (schema.anyOf) return schema.anyOf.map((choice) => this.typeOf(choice)).join(" or ");
    const { type = "any", format, items, enum: values } = this.resolve(schema);
    return values?.join(" | ") ?? (items ? `list of ${this.typeOf(items)}` : (format ?? type));
  }

  exampleOf(schema) {
    const { examples, properties } = this.resolve(schema);
    const row = !examples && properties?.items?.items && this.exampleOf(properties.items.items);
    return examples?.[0] ?? (row && { items: [row], next_cursor: null });
  }

  fieldTable(fields) {
    const inner = ({ schema }) => {
      const nested = this.resolve(this.resolve(schema).items ?? schema);
      return nested.properties && fold("Its fields", () => this.properties(nested));
    };
    return table(fields, {
      Name: (one) => [h("code", one.name), h("small", [one.in, one.required && "required"].filter(Boolean).join(", "))],
      Type: ({ schema }) => [
        this.typeOf(schema),
        schema.default != null && h("small", `Default: ${JSON.stringify(schema.default)}`),
      ],
      Meaning: (one) => [prose(one.description ?? one.schema.description), inner(one)],
    });
  }

  properties({ properties = {}, required = [] }) {
    return this.fieldTable(
      Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) })),
    );
  }

  body(title, content = {}) {
    return Object.entries(content).map(([type, { schema = {} }]) => {
      const [example, resolved] = [this.exampleOf(schema), this.resolve(schema)];
      const fields = resolved.properties && fold("Fields", () => this.properties(resolved));
      return [
        h("h3", `${title} `, h("code.muted", type)),
        example && h("pre", { tabindex: 0 }, JSON.stringify(example, shortened, 2)),
        fields,
      ];
    });
  }

  /** The texts in which an operation is searched for, the most telling first: its own, then what it takes. */
  searchTexts({ route, operationId, description, tags, parameters = [], requestBody }) {
    const { properties = {} } = this.resolve(requestBody?.content["application/json"]?.schema ?? {});
    const fields = [...parameters.map((one) => [one.name, one]), ...Object.entries(properties)];
    const taken = fields.map(([name, one]) => `${name} ${one.description ?? ""}`);
    return [`${route} ${operationId} ${tags}`, description, taken.join(" ")].map((text) => ` ${stems(text).join(" ")}`);
  }

  tryIt(operation) {
    const json = operation.requestBody?.content["application/json"];
    const parameters = operation.parameters?.map((one) => ({ ...one, schema: this.resolve(one.schema) }));
    return tryCall({ ...operation, parameters }, json && (this.exampleOf(json.schema) || {}));
  }

  operation(operation) {
    const { method, route, operationId, description, parameters, requestBody, responses } = operation;
    const successes = Object.entries(responses).filter(([status]) => status.startsWith("2"));
    return fold(
      [badge(method === "GET" ? "good" : "", method), " ", h("code", route), h("span.muted", ` ${operationId}`)],
      () => [
        description.split("\n\n").map((paragraph) => h("p", prose(paragraph))),
        parameters && this.fieldTable(parameters),
        this.body("Request", requestBody?.content),
        successes.map(([status, reply]) => this.body(`Reply ${status}`, reply.content)),
        fold("Try it", () => this.tryIt(operation)),
      ],
    );
  }

  matching(text) {
    const wanted = stems(text).map((stem) => ` ${stem}`);
    const rank = ({ texts }) => {
      const withPhrase = texts.findIndex((own) => own.includes(wanted.join("")));
      const hasWords = wanted.every((stem) => texts.join("").includes(stem));
      return withPhrase >= 0 ? withPhrase : hasWords ? texts.length : Infinity;
    };
    const found = this.operations.filter((one) => rank(one) < Infinity).toSorted((a, b) => rank(a) - rank(b));
    const groups = [...Map.groupBy(found, (one) => one.tags[0])];
    return found.length
      ? groups.map(([tag, ones]) =>
          card(
            tag,
            ones.map((one) => this.operation(one)),
          ),
        )
      : empty("No route matches.");
  }
}

async function reference(here) {
  const description = await get("/openapi.json");
  const api = new Reference(description);
  const results = h("div.stack", api.matching(here.get("search")));
  const oninput = () => (here.set({ search: filter.value }), fill(results, api.matching(filter.value)));
  const filter = h("input", { type: "search", value: here.get("search"), oninput });
  const files = h(
    "p",
    "To import into a tool: ",
    h("a", { href: "openapi.json" }, "OpenAPI 3.1"),
    " or ",
    h("a", { href: "openapi-3.0.json" }, "OpenAPI 3.0"),
    ".",
  );
  return [
    h(
      "section.card",
      description.info.description.split("\n\n").map((text) => h("p", prose(text))),
      files,
      field("Find a route", filter),
    ),
    results,
  ];
}

export function referencePage() {
  const here = visit;
  return [heading("API reference"), loaded(() => reference(here))];
}
