"""An OTLP receiver and a rate-limit server, on gRPC and the published protobuf definitions."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from envoy.service.ratelimit.v3 import rls_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from harness import wait_until

Descriptor = tuple[tuple[str, str], ...]


class GrpcServer:
    def __init__(self, service: str, method: str, request: Any) -> None:
        handler = grpc.unary_unary_rpc_method_handler(
            self.handle, request.FromString, lambda response: response.SerializeToString()
        )
        handlers = [grpc.method_handlers_generic_handler(service, {method: handler})]
        self._server = grpc.server(ThreadPoolExecutor(4), handlers)
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def handle(self, request: Any, context: grpc.ServicerContext) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        self._server.stop(None).wait()


class Collector(GrpcServer):
    def __init__(self) -> None:
        self.exports: list[Any] = []
        service = "opentelemetry.proto.collector.trace.v1.TraceService"
        super().__init__(service, "Export", trace_service_pb2.ExportTraceServiceRequest)

    def handle(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.exports.append(request)
        return trace_service_pb2.ExportTraceServiceResponse()

    def wait_for_span(self, trace_id: str) -> Any:
        """The span of the request that arrived with this trace id. Envoy exports every 5 s."""

        def find_server_spans() -> list[Any]:
            groups = [group for item in self.exports for group in item.resource_spans]
            # xds-protos uses the old name of `scope_spans`. The wire format is the same.
            scopes = [scope for group in groups for scope in group.instrumentation_library_spans]
            spans = [span for scope in scopes for span in scope.spans if span.trace_id.hex() == trace_id]
            return [span for span in spans if span.kind == span.SPAN_KIND_SERVER]

        [span] = wait_until(find_server_spans)
        return span


def get_attributes(message: Any) -> dict[str, str]:
    return {item.key: item.value.string_value for item in message.attributes}


class RateLimiter(GrpcServer):
    """Allows each caller 4 units of a quota, and all callers 10."""

    RESET_SECONDS = 42

    def __init__(self) -> None:
        self.used_units: Counter[Descriptor] = Counter()
        self.domains: set[str] = set()
        self.is_unavailable = False
        self._lock = threading.Lock()
        super().__init__("envoy.service.ratelimit.v3.RateLimitService", "ShouldRateLimit", rls_pb2.RateLimitRequest)

    def handle(self, request: Any, context: grpc.ServicerContext) -> Any:
        if self.is_unavailable:
            context.abort(grpc.StatusCode.UNAVAILABLE, "unavailable")
        self.domains.add(request.domain)
        response = rls_pb2.RateLimitResponse(overall_code="OK")
        for descriptor in request.descriptors:
            key = tuple((entry.key, entry.value) for entry in descriptor.entries)
            limit = 4 if "caller" in dict(key) else 10
            with self._lock:
                self.used_units[key] += descriptor.hits_addend.value
                remaining = limit - self.used_units[key]
            response.statuses.add(
                code="OK" if remaining >= 0 else "OVER_LIMIT",
                current_limit={"requests_per_unit": limit, "unit": "MINUTE"},
                limit_remaining=max(remaining, 0),
                duration_until_reset={"seconds": self.RESET_SECONDS},
            )
            if remaining < 0:
                response.overall_code = response.OVER_LIMIT
        return response
