import random
import subprocess
import sys
import uuid

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from dispatch.store.span_recorder import SpanRecorder
from tests.support.agent import Reply
from tests.support.waiting import wait_for


def test_a_collector_receives_the_tree_of_a_task(new_stack, new_agent):
    collector = new_agent(Reply(b""))
    stack = new_stack(env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "50"})
    api = stack.key("app", call="*", serve="*")
    slow = new_agent(Reply(status=202)).script(Reply({"error": "private words", "retryable": True}, 500))
    api.register("slow", ["parent"], slow.url)
    api.register("quick", ["child"], new_agent().url)
    task_id = api.submit("parent", {"text": "private words"}, trace_id="订单-7")["task_id"]
    wait_for(lambda: [a["outcome"] for a in api.task(task_id)["attempts"]] == ["errored", "accepted"], 20, "a 202")
    api.run("child", parent_task_id=task_id)
    # The web process ends what a worker began.
    api.ok("POST", f"/tasks/{task_id}/receipt", {"attempt_id": slow.deliveries[1]["attempt_id"], "status": "succeeded"})

    def received():
        batches = [ExportTraceServiceRequest.FromString(delivery.raw) for delivery in collector.deliveries]
        spans = [span for batch in batches for span in batch.resource_spans[0].scope_spans[0].spans]
        assert len(spans) == 8
        return {span.span_id: span for span in spans}

    spans = wait_for(received, 20, "the spans")

    def path(span):
        own = span.name + (" failed" if span.status.code else "")
        return f"{path(spans[span.parent_span_id])} > {own}" if span.parent_span_id else own

    assert sorted(map(path, spans.values())) == [
        "task parent",
        "task parent > attempt parent",
        "task parent > attempt parent > delivery slow",
        "task parent > attempt parent failed",
        "task parent > attempt parent failed > delivery slow failed",
        "task parent > task child",
        "task parent > task child > attempt child",
        "task parent > task child > attempt child > delivery quick",
    ]
    _, trace_id, span_id, _ = slow.deliveries[1].headers["traceparent"].split("-")
    delivery = spans[bytes.fromhex(span_id)]
    assert delivery.name == "delivery slow"
    assert delivery.end_time_unix_nano < spans[delivery.parent_span_id].end_time_unix_nano
    assert {span.trace_id.hex() for span in spans.values()} == {trace_id}
    assert not any(b"private words" in sent.raw for sent in collector.deliveries)


def test_a_sampling_ratio_holds_for_uuids(monkeypatch, new_agent):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", new_agent().url)
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.1")
    recorder, rng = SpanRecorder(), random.Random(1)
    kept = sum(recorder.samples(uuid.UUID(int=rng.getrandbits(128), version=4).hex) for _ in range(2000))
    assert 150 < kept < 250


def test_nothing_is_loaded_without_a_collector():
    script = "import sys; from dispatch.store import spans; spans.export([]); print('opentelemetry' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], env={}, text=True).strip() == "False"
