import json

import jsonschema


def strict(schema):
    """OpenAPI's `nullable` as JSON Schema has it, with undeclared fields refused."""
    if schema.pop("nullable", False):
        schema["type"] = [schema["type"], "null"]
    if "properties" in schema:
        schema["additionalProperties"] = False
    return schema


def test_answers_match_amazons_schemas(specs, caller):
    spec = json.loads((specs / "ads/reporting-v3.openapi.json").read_bytes(), object_hook=strict)

    def check(name, answer):
        schema = {"$ref": f"#/components/schemas/{name}", "components": spec["components"]}
        jsonschema.Draft4Validator(schema).validate(answer.json())
        return answer

    caller.amazon.ads.fail_report = lambda report: report.marketplace == "DE"
    created = {code: check("AsyncReport", caller.create(code)) for code in ("GB", "DE")}
    check("AsyncReportingError", caller.create())
    check("AsyncReportingError", caller.create(columns=["x"]))
    seen = set()
    for seconds in (0, 840, 10):
        caller.wait(seconds=seconds)
        seen |= {check("AsyncReport", caller.poll(created[code], code)).json()["status"] for code in created}
    assert seen == set(spec["components"]["schemas"]["AsyncReport"]["properties"]["status"]["enum"])
    check("DeleteAsyncReportResponse", caller.poll(created["GB"], method="DELETE"))
    check("AsyncReportingError", caller.poll(created["GB"]))
