"""Third-party OpenAPI request validators: openapi-core for 3.x, and bravado-core for Swagger 2.0."""

import json
import re
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

from bravado_core.request import unmarshal_request
from bravado_core.spec import Spec
from jsonschema_path import SchemaPath
from openapi_core import V30RequestValidator, V31RequestValidator
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from werkzeug.test import EnvironBuilder
from werkzeug.wrappers import Request

from harness.configs import Json
from harness.exchange import RecordedRequest


class OpenApiValidator:
    def __init__(self, document: Json) -> None:
        self.document = document
        if "swagger" in document:
            options = {"validate_swagger_spec": False, "use_models": False}
            self._swagger = Spec(_remove_security(document) | {"basePath": "/"}, config=options)
            # By default, it traverses every registered meta-schema and downloads the schemas that they reference.
            self._swagger.resolver.handlers.update(http=_reject_download, https=_reject_download)
            for uri in [uri for uri in self._swagger.resolver.store if uri]:
                del self._swagger.resolver.store[uri]
            self._swagger.build()

    def validate_request(self, path: str, method: str, recorded_request: RecordedRequest) -> None:
        """Raises unless `recorded_request` is valid for the operation. Hosts and credentials are not checked."""
        template = path.partition("#")[0]
        pattern = re.sub(r"\\\{(.+?)\\\}", "([^/]+)", re.escape(template))
        matched = re.fullmatch(pattern, recorded_request.path)
        assert matched and recorded_request.method == method.upper(), recorded_request
        builder = EnvironBuilder(
            recorded_request.path,
            query_string=recorded_request.query,
            method=recorded_request.method,
            headers=recorded_request.headers.items(),
            data=recorded_request.body,
        )
        environment = builder.get_environ() | {"CONTENT_TYPE": recorded_request.headers.get("content-type", "")}
        request = Request(environment)
        if "swagger" in self.document:
            values = dict(zip(re.findall(r"\{(.+?)\}", template), map(unquote, matched.groups()), strict=True))
            self._validate_swagger_request(path, request, values)
            return
        item = self.document["paths"][path]
        single_operation = {
            "parameters": item.get("parameters", []),
            method: _remove_security(item[method]) | {"servers": [{"url": "/"}]},
        }
        spec = SchemaPath.from_dict(
            _remove_security(self.document) | {"paths": {template: single_operation}, "servers": [{"url": "/"}]}
        )
        validator = V30RequestValidator if self.document["openapi"].startswith("3.0") else V31RequestValidator
        deserializers: Any = {"application/json-patch+json": lambda body, **_: json.loads(body)}
        validator(spec, extra_media_type_deserializers=deserializers).validate(WerkzeugOpenAPIRequest(request))

    def _validate_swagger_request(self, path: str, request: Request, values: dict[str, str]) -> None:
        body = request.get_data()
        incoming = SimpleNamespace(
            path=values,
            query={name: items[0] if len(items) == 1 else items for name, items in request.args.lists()},
            headers=request.headers,
            form=request.form,
            files=request.files,
            json=lambda: (json.loads(body) if request.is_json else body.decode("latin-1")) if body else None,
        )
        unmarshal_request(incoming, self._swagger.get_op_for_request(request.method, path))


def _remove_security(part: Json) -> Json:
    return {key: value for key, value in part.items() if key != "security"}


def _reject_download(url: str) -> None:
    raise AssertionError(f"tests must not download anything, but the validator requested {url}")
