"""The server as a process: its flags, log, metrics, health and end."""

import re
import signal
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families
from servers import read_response, wait_until

CHAT = "/v1/chat/completions"
RULES = [("", "one two three")]


def asking(text, **fields):
    return {"messages": [{"role": "user", "content": text}], **fields}


def test_llama_servers_command_line_works(serve, fixtures, tmp_path):
    (tmp_path / "shout.jinja").write_text("{% for m in messages %}{{ m.content }}!!{% endfor %}")
    model = fixtures / "models" / "llama"
    flags = ["--host", "localhost", "--api-key", "k", "--alias", "mine", "-c", 256, "-np", 4, "-md", model, "-t", 1]
    needless = ["--jinja", "-fa", "on", "-ngl", 99, "--no-mmap", "--cache-reuse", 256]
    server = serve("-hf", model, *flags, *needless, "--context-shift", "--chat-template-file", tmp_path / "shout.jinja")
    assert re.findall(r"(\S+) has no effect here", server.log) == [
        "--jinja",
        "-fa",
        "--cache-reuse",
        "--no-mmap",
        "-ngl",
    ]
    reply = server.call(CHAT, asking("~", max_tokens=300, ignore_eos=True), {"x-api-key": "k"})
    assert (reply["model"], reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == ("mine", 3, 300)


def test_each_parallel_request_has_the_whole_context_and_its_limit_is_clamped(scripted):
    server = scripted(RULES, "-c", 512, "-np", 4)
    body = {"max_tokens": 10**6, "ignore_eos": True}
    connections = [server.send("POST", CHAT, asking(f"{number} " + "far " * 400, **body)) for number in range(6)]
    for connection in connections:
        reply = read_response(connection).json()
        assert reply["usage"]["prompt_tokens"] > 400
        assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (512, "length")
        connection.close()


def test_flags_fill_in_what_a_request_leaves_unsaid(scripted):
    server = scripted([("Be a pirate", "ship and crew"), *RULES], "-n", 2, "--system-prompt", "Be a pirate")
    own = {"messages": [{"role": "system", "content": "Count"}, {"role": "user", "content": "Go"}], "max_tokens": 9}
    replies = [server.call(CHAT, body)["choices"][0]["message"]["content"] for body in (asking("Go"), own)]
    assert replies == ["ship and", "one two"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--api-key", ""], "empty"),
        (["--allow-origin", "localhost:3000"], "http://localhost:3000"),
        (["--allow-host", "*.internal"], "host.docker.internal"),
        (["--port", 70000], "65535"),
    ],
)
def test_a_wrong_flag_stops_the_start(benthic, fixtures, flags, words):
    assert words in benthic.error("serve", fixtures / "models" / "llama", "--port", 0, *flags)


def test_a_taken_port_is_reported_before_the_model_is_looked_for(benthic):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in benthic.error("serve", "./no-such-model.gguf", "--port", taken.getsockname()[1])


def test_only_an_open_server_beyond_loopback_gets_a_warning(scripted):
    plain = scripted(RULES)
    assert plain.host == "127.0.0.1" and "warning" not in plain.log
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", plain.port))
    assert "warning: anyone who can reach" in scripted(RULES, "--host", "0.0.0.0").log
    assert "warning" not in scripted(RULES, "--host", "0.0.0.0", "--api-key", "k").log
    assert "warning: with * allowed" in scripted(RULES, "--allow-origin", "*").log


def test_a_request_is_one_line_in_the_log_and_none_of_its_text(scripted):
    server = scripted([("", "marmot")], "--api-key", "walrus")
    start, key = len(server.lines), {"x-api-key": "walrus"}
    usage = server.call(CHAT + "?q=lemur", asking("axolotl", cache_salt="okapi"), {**key, "X-Request-Id": "a"})["usage"]
    server.post(CHAT, asking("axolotl", stream=True), {**key, "X-Request-Id": "b"})
    assert "axolotl" in server.post(CHAT, asking([{"type": "axolotl"}]), {**key, "X-Request-Id": "c"}).text
    server.post(CHAT, asking("axolotl"), {"x-api-key": "lemur", "X-Request-Id": "d"})
    for path in ("/health", "/metrics", "/status"):
        assert server.get(path, key).status == 200
    server.stop()

    lines = [line for line in server.lines[start:] if "stopping" not in line]
    found = [re.fullmatch(rf"benthic: 127.0.0.1 POST {CHAT} (\d+) [\d.]+s id=(\w)(.*)\n", line) for line in lines]
    statuses = {match[2]: int(match[1]) for match in found}
    assert (len(lines), statuses) == (4, {"a": 200, "b": 200, "c": 400, "d": 401})
    prompt, generated = usage["prompt_tokens"], usage["completion_tokens"]
    assert re.search(f"id=a prompt={prompt} reused=0 computed={prompt} generated={generated} .*finish=stop", server.log)
    assert not re.search("axolotl|marmot|walrus|lemur|okapi", server.log)


def samples_of(server):
    """As Prometheus's own parser reads them."""
    families = list(text_string_to_metric_families(server.get("/metrics").text))
    assert all(family.documentation and family.type != "unknown" for family in families)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_add_up_to_what_clients_were_told(scripted):
    server = scripted(RULES, "--alias", 'a "quoted"\\name')
    usages = [server.call(CHAT, asking("Count", **fields))["usage"] for fields in ({}, {}, {"max_tokens": 1})]
    server.post(CHAT, b"{")
    wait_until(lambda: server.log.count(f"POST {CHAT}") == 4)
    samples = samples_of(server)
    cached = sum(usage["prompt_tokens_details"]["cached_tokens"] for usage in usages)
    prompts = sum(usage["prompt_tokens"] for usage in usages)
    expected = {
        ("benthic_prompt_tokens_total",): prompts,
        ("benthic_reused_tokens_total",): cached,
        ("benthic_computed_tokens_total",): prompts - cached,
        ("benthic_generated_tokens_total",): 7,
        ("benthic_replies_total", "stop"): 2,
        ("benthic_replies_total", "length"): 1,
        ("benthic_first_token_seconds_bucket", "+Inf"): 3,
        ("benthic_http_responses_total", CHAT, "200"): 3,
        ("benthic_http_responses_total", CHAT, "400"): 1,
        ("vllm:num_requests_running", 'a "quoted"\\name'): 0,
        ("vllm:kv_cache_usage_perc", 'a "quoted"\\name'): 0,
    }
    assert {key: samples[key] for key in expected} == expected
    assert cached > 0 and samples["benthic_cache_bytes",] > 0


def test_a_full_queue_is_visible_and_refused_until_there_is_room(scripted):
    server = scripted(RULES, "-np", 1, "--max-queue", 2, seconds_per_token=0.002)
    assert "at most 3" in server.post(CHAT, asking("Hi", n=4)).text
    held = [server.send("POST", CHAT, asking("Hi", ignore_eos=True)) for _ in range(3)]

    def load():
        samples = samples_of(server)
        return [samples[f"vllm:num_requests_{state}", "scripted"] for state in ("running", "waiting")]

    wait_until(lambda: load() == [1, 2])
    response = server.post(CHAT, asking("Hi", stream=True))
    assert (response.status, response.headers["retry-after"], server.get("/health").status) == (503, "1", 200)
    for connection in held:
        connection.close()
    wait_until(lambda: server.log.count(" 499 ") == 3)
    assert load() == [0, 0]
    assert len(server.call(CHAT, asking("Hi", n=3))["choices"]) == 3


def test_health_fails_while_the_model_loads(serve):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}",
            "HF_HUB_OFFLINE": None,
            "no_proxy": "*",
        }
        server = serve("nobody/nothing", env=env, wait=False)
        for response in (server.get("/health"), server.post(CHAT, asking("Hi"))):
            assert response.status == 503 and "loading" in response.text
        server.process.terminate()
        assert server.wait() == -signal.SIGTERM


def test_health_fails_when_a_step_never_ends_and_signals_still_end_the_process(scripted):
    server = scripted(RULES, "--stuck-timeout", 0.05, seconds_per_token=1000)
    assert server.get("/health").status == 200
    connection = server.send("POST", CHAT, asking("Hi"))
    wait_until(lambda: "ended no step" in server.get("/health").text)
    assert server.get("/health").status == 503
    wait_until(lambda: server.process.terminate() or server.process.poll() is not None)
    connection.close()


def test_a_signal_lets_replies_finish_and_takes_no_more(scripted):
    server = scripted(RULES, "--drain-timeout", 600, "-np", 1, seconds_per_token=0.002)
    endless = server.send("POST", CHAT, asking("Hi", ignore_eos=True))
    wait_until(lambda: server.call("/status")["running"])
    queued = server.send("POST", CHAT, asking("Count"))
    wait_until(lambda: len(server.call("/status")["running"]) == 2)
    idle = server.socket()

    server.process.terminate()
    server.wait_for_log("stopping")
    for response in (server.get("/health"), server.post(CHAT, asking("Hi"))):
        assert response.status == 503 and "shutting down" in response.text
    endless.close()
    assert read_response(queued).json()["choices"][0]["message"]["content"] == "one two three"
    assert server.wait() == 0
    assert idle.recv(1) == b""
    idle.close()
    queued.close()


def test_a_second_signal_cuts_replies_short(scripted):
    server = scripted(RULES, "--drain-timeout", 600, "--ping-interval", 600, seconds_per_token=0.002)
    endless = server.send("POST", CHAT, asking("Hi", ignore_eos=True))
    wait_until(lambda: server.call("/status")["running"])
    server.process.send_signal(signal.SIGINT)
    server.wait_for_log("stopping")
    server.process.send_signal(signal.SIGINT)
    assert (read_response(endless).status, server.wait()) == (503, 0)
    endless.close()
