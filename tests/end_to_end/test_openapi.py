import importlib
import pkgutil
import re
from collections import Counter

import pytest
from openapi_spec_validator import OpenAPIV30SpecValidator, OpenAPIV31SpecValidator
from pydantic import BaseModel

from meterlens_shared import schemas
from meterlens_shared.settings import SERVICES


def schema_classes():
    for module in pkgutil.walk_packages(schemas.__path__, f"{schemas.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, BaseModel) and value.__module__ == module.name:
                yield value


@pytest.mark.parametrize(
    ("path", "validator"), [("/openapi.json", OpenAPIV31SpecValidator), ("/openapi-3.0.json", OpenAPIV30SpecValidator)]
)
def test_both_versions_are_valid_and_have_every_service(product, path, validator):
    document = product.call("GET", path)
    assert [error.message[:300] for error in validator(document).iter_errors()] == []
    assert {route.split("/")[2] for route in document["paths"] if route.startswith("/v1/")} >= set(SERVICES)


def test_operations_have_readable_ids_and_descriptions(operations):
    ids = Counter(operation["operationId"] for _, _, operation in operations)
    assert [name for name, count in ids.items() if count > 1 or not re.fullmatch("[a-z]+(_[a-z]+)*", name)] == []
    assert [o["operationId"] for _, _, o in operations if not o.get("description", "").split("Scope:")[0].strip()] == []


def test_no_two_schemas_share_a_name():
    assert [name for name, count in Counter(c.__name__ for c in set(schema_classes())).items() if count > 1] == []


def test_examples_are_valid():
    examples = [
        (schema, example)
        for schema in schema_classes()
        for example in (schema.model_config.get("json_schema_extra") or {}).get("examples", [])
    ]
    assert len(examples) > 50
    for schema, example in examples:
        schema.model_validate(example)


def test_every_json_body_has_an_example(document, operations):
    def shows_example(schema):
        if "$ref" in schema:
            return shows_example(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
        parts = schema.get("anyOf") or [schema.get("properties", {}).get("items", {}).get("items")]
        return "examples" in schema or any(shows_example(part) for part in parts if part)

    bare = {
        operation["operationId"]
        for _, _, operation in operations
        for body in (operation.get("requestBody", {}), *operation["responses"].values())
        if (json := body.get("content", {}).get("application/json")) and not shows_example(json["schema"])
    }
    assert bare == set()


def test_every_parameter_has_a_description(operations):
    parameters = [(o["operationId"], parameter) for _, _, o in operations for parameter in o.get("parameters", [])]
    assert len(parameters) > 300
    assert [(name, parameter["name"]) for name, parameter in parameters if not parameter.get("description")] == []


def test_the_e_bike_examples_are_accepted(product, document):
    def send(route, **query):
        path = f"/v1/ebike-monitor/{route}"
        (example,) = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]["examples"]
        return product.call("POST", path.format(meter_id="m-17"), params=query, json=example)

    product.call("PUT", "/v1/meters/m-17", json={"timezone": "UTC"})
    assert send("meters/{meter_id}/windows")["alerts"] == []
    assert send("windows")["refused"] == 0
    recording = send("recordings", is_charger=True)
    product.call("DELETE", f"/v1/ebike-monitor/recordings/{recording['id']}")
    product.call("DELETE", "/v1/meters/m-17")
    assert recording["power_step_w"] == pytest.approx(162.5, abs=3)
