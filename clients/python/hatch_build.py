"""Generates two modules when the package is built: the API's types, and the blocking client."""

import json
from pathlib import Path
from typing import Any

import unasync
from datamodel_code_generator import DataModelType, InputFileType, PythonVersion, generate
from datamodel_code_generator.format import Formatter
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).parent
DOCUMENT = HERE / "../../internal/httpapi/openapi.json"
PACKAGE = HERE / "src/skein_client"


def write_types() -> None:
    document = json.loads(DOCUMENT.read_text(encoding="utf-8"))
    schemas = document["components"]["schemas"]
    # A method takes a request's optional fields, or a query's parameters, as keyword arguments.
    for name in ("Goal", "Decision", "Score", "TokenRequest"):
        optional = {field: schema for field, schema in schemas[name]["properties"].items() if field not in schemas[name]["required"]}
        schemas[name + "Options"] = {"type": "object", "properties": optional}
    query = {parameter["name"]: parameter["schema"] for parameter in document["paths"]["/v1/approvals"]["get"]["parameters"]}
    schemas["ApprovalFilter"] = {"type": "object", "properties": query | schemas["Filter"]["properties"]}
    generate(
        json.dumps(document),
        input_file_type=InputFileType.OpenAPI,
        output=PACKAGE / "types.py",
        output_model_type=DataModelType.TypingTypedDict,
        target_python_version=PythonVersion.PY_311,
        custom_file_header="# Generated from the OpenAPI document by hatch_build.py. Do not edit.",
        use_closed_typed_dict=False,  # it would need typing_extensions
        use_schema_description=True,
        use_field_description=True,
        formatters=[Formatter.BUILTIN],
    )


def write_blocking_client() -> None:
    names = {"AsyncSkein": "Skein", "AsyncClient": "Client", "AsyncGenerator": "Generator", "asyncio": "time"}
    names |= {"aclose": "close", "aread": "read", "aiter_bytes": "iter_bytes"}
    rule = unasync.Rule(str(PACKAGE / "_async"), str(PACKAGE / "_sync"), names)
    unasync.unasync_files([str(path) for path in (PACKAGE / "_async").glob("*.py")], [rule])


class Generate(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (HERE / "PKG-INFO").exists():  # a source distribution has both modules already
            write_types()
            write_blocking_client()
