"""An agent with no framework: a loop over OpenAI's client, under OpenTelemetry's instrumentation.

That sends messages as logs, and both signals go over gRPC. With `deedlog up` running, and
OPENAI_API_KEY set:

    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true python openai_loop.py
"""

from openai import OpenAI
from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

resource = Resource.create({"service.name": "help-desk"})
spans, records = TracerProvider(resource=resource), LoggerProvider(resource=resource)
spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
records.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
trace.set_tracer_provider(spans)
logs.set_logger_provider(records)
OpenAIInstrumentor().instrument()

TOOLS = [{"type": "function", "function": {"name": "look_up_order"}}]
client, messages = OpenAI(), [{"role": "user", "content": "Where is order 17?"}]

# One span around the loop makes its calls one trace, and so one episode.
with trace.get_tracer("help-desk").start_as_current_span("ticket"):
    for _ in range(5):
        response = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=TOOLS
        )
        reply = response.choices[0].message
        if not reply.tool_calls:
            print(reply.content)
            break
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "It has shipped."})
