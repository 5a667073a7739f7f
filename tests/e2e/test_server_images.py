"""Images in the three protocols, on the tiny Qwen3-VL checkpoint."""

import base64
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from model_fixtures.expected import read_expected
from openai_checks import new_salt
from PIL import Image
from servers import Server, wait_until

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODEL = FIXTURES / "models" / "qwen3vl"
WIDE, TALL, SMALL = ((FIXTURES / "images" / name).read_bytes() for name in ("wide.png", "tall.jpg", "small.webp"))
# As in the fixture's generator. Bytes are an image.
CONVERSATIONS = {
    "one": [("user", [WIDE, "What is it?"])],
    "several": [
        ("user", ["Of ", TALL, SMALL, " and ", WIDE, ", which is red?"]),
        ("assistant", ["The tall one."]),
        ("user", ["And then, on an island in the south?"]),
    ],
}
ENCODED = "benthic_images_encoded_total"


def encoded(file):
    return base64.b64encode(file).decode()


def data_uri(file):
    return f"data:image/png;base64,{encoded(file)}"


def painted(colour, size=(61, 27), kind="PNG", mode="RGB"):
    file = io.BytesIO()
    Image.new(mode, size, colour).save(file, kind)
    return file.getvalue()


class Protocol:
    """A part is text, an image's bytes, or a dictionary that goes as it is."""

    text_type, list_name = "text", "messages"

    def parts(self, parts):
        return [
            {"type": self.text_type, "text": part}
            if isinstance(part, str)
            else self.image(part)
            if isinstance(part, bytes)
            else part
            for part in parts
        ]

    def image(self, file):
        return self.link(data_uri(file))

    def body(self, turns, more=(), **fields):
        messages = [{"role": role, "content": self.parts(parts)} for role, parts in turns]
        return {self.list_name: [*messages, *more], "temperature": 0, "max_tokens": 6, "max_output_tokens": 6, **fields}

    def ask(self, server, turns, more=(), **fields):
        """The prompt's length, how much of it was cached, and the text."""
        return self.summary(server.call(self.path, self.body(turns, more, **fields)))

    def refusal(self, server, *parts):
        response = server.post(self.path, self.body([("user", parts)], stream=True))
        assert response.status == 400, response.text
        return response.json()["error"]["message"]


class Chat(Protocol):
    path = "/v1/chat/completions"
    image_field = link_field = "image_url.url"

    def link(self, url):
        return {"type": "image_url", "image_url": {"url": url, "detail": "auto"}}

    def tool_round(self, parts):
        call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": self.parts(parts)},
        ]

    def summary(self, answer):
        usage, text = answer["usage"], answer["choices"][0]["message"]["content"]
        return usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"], text


class Responses(Protocol):
    path, text_type, list_name = "/v1/responses", "input_text", "input"
    image_field = link_field = "image_url"

    def link(self, url):
        return {"type": "input_image", "image_url": url, "detail": "auto"}

    def tool_round(self, parts):
        return [
            {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": self.parts(parts)},
        ]

    def summary(self, answer):
        usage, text = answer["usage"], "".join(part["text"] for item in answer["output"] for part in item["content"])
        return usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"], text


class Messages(Protocol):
    path, image_field, link_field = "/v1/messages", "source.data", "source.url"

    def image(self, file):
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": encoded(file)}}

    def link(self, url):
        return {"type": "image", "source": {"type": "url", "url": url}}

    def tool_round(self, parts, **more):
        result = {"type": "tool_result", "tool_use_id": "a", "content": self.parts(parts), **more}
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}]},
            {"role": "user", "content": [result]},
        ]

    def summary(self, answer):
        usage, text = answer["usage"], "".join(block["text"] for block in answer["content"])
        return usage["input_tokens"] + usage["cache_read_input_tokens"], usage["cache_read_input_tokens"], text


CHAT, RESPONSES, MESSAGES = PROTOCOLS = Chat(), Responses(), Messages()
in_each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda each: type(each).__name__)


def start(benthic, *flags):
    return Server([benthic.path, "serve", MODEL, "--port", 0, "-t", 1, "--cache-disk", 0, *flags])


@pytest.fixture(scope="module")
def api(benthic):
    with start(benthic) as started:
        yield started


@pytest.fixture(scope="module")
def fetcher(benthic):
    with start(benthic, "--allow-image-urls", "--max-body", "64K") as started:
        yield started


class ImageHost(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        kind, _, rest = self.path[1:].partition("/")
        files = {"wide": WIDE, "page": b"<html>", "padded": WIDE + bytes(40 << 10), "drip": b""}
        targets = {
            "hops": f"/hops/{rest[1:]}" if rest[1:] else "/wide",
            "local": (FIXTURES / "images/wide.png").as_uri(),
        }
        self.send_response(200 if kind in files else 302 if kind in targets else 404)
        self.send_header("Location", targets.get(kind, "/"))
        self.end_headers()
        try:
            self.wfile.write(files.get(kind, b""))
            while kind == "drip" and not self.server.closing.wait(0.02):
                self.wfile.write(b"x")
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), ImageHost) as server:
        server.asked, server.closing, server.url = [], threading.Event(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_every_protocol_gives_the_prompt_of_transformers_and_encodes_it_once(api, name):
    tokens, rows = read_expected(MODEL, f"expected-{name}")
    turns, salt, before = CONVERSATIONS[name], new_salt(), api.metrics()[ENCODED]
    first = api.call(CHAT.path, CHAT.body(turns, cache_salt=salt, top_logprobs=10, return_token_ids=True, n=2))
    choice = first["choices"][0]
    assert choice["token_ids"][0] == rows[-1].argmax()
    top = [each["logprob"] for each in choice["logprobs"]["content"][0]["top_logprobs"]]
    assert top == pytest.approx(sorted(rows[-1])[:-11:-1], abs=0.02)
    length, cached, text = CHAT.summary(first)
    assert (length, cached) == (len(tokens), 0)

    for protocol in PROTOCOLS:
        again = protocol.ask(api, turns, cache_salt=salt)
        assert (again[0], again[1] >= length - 1, again[2]) == (length, True, text)
    assert api.metrics()[ENCODED] - before == sum(isinstance(part, bytes) for part in turns[0][1])
    assert api.call("/v1/messages/count_tokens", MESSAGES.body(turns))["input_tokens"] == length
    assert api.call("/v1/responses/input_tokens", RESPONSES.body(turns))["input_tokens"] == length


def test_an_image_in_a_tool_result_is_seen_alike_in_every_protocol(api):
    turns, salt = [("user", ["Look."])], new_salt()
    plain = CHAT.ask(api, turns, CHAT.tool_round(["ab"]))[0]
    answers = [each.ask(api, turns, each.tool_round(["a", WIDE, "b"]), cache_salt=salt) for each in PROTOCOLS]
    # 61 x 27 pixels in squares of 8, between two markers.
    assert [length for length, _, _ in answers] == [plain + 8 * 3 + 2] * 3
    assert all(cached >= length - 1 for length, cached, _ in answers[1:])

    length = CHAT.ask(api, turns, CHAT.tool_round(["Error: a", WIDE, "b"]), cache_salt=salt)[0]
    failed = MESSAGES.ask(api, turns, MESSAGES.tool_round(["a", WIDE, "b"], is_error=True), cache_salt=salt)
    assert failed[0] == length <= failed[1] + 1


def test_a_stored_response_keeps_its_images(api):
    salt = new_salt()
    first = api.call(RESPONSES.path, RESPONSES.body(CONVERSATIONS["one"], cache_salt=salt))
    length, _, text = RESPONSES.summary(first)
    newest = [("user", [TALL, "And this?"])]
    chained = RESPONSES.ask(api, newest, previous_response_id=first["id"], cache_salt=salt)
    whole = CHAT.ask(api, [*CONVERSATIONS["one"], ("assistant", [text]), *newest], cache_salt=salt)
    assert chained[1] >= length
    assert (whole[0], whole[1] >= whole[0] - 1, whole[2]) == (chained[0], True, chained[2])


def test_the_next_turn_is_prepared_with_its_image(benthic, tmp_path):
    """The template opens a reply with a mark that it leaves out of the history, as Qwen's do with reasoning."""
    turns = "{% for m in messages %}<|im_start|>{{ m.role + m.content }}<|im_end|>{% endfor %}"
    (tmp_path / "t.jinja").write_text(turns + "{% if add_generation_prompt %}<|im_start|>assistant~{% endif %}")
    with start(benthic, "--chat-template-file", tmp_path / "t.jinja") as server:
        length, _, text = CHAT.ask(server, CONVERSATIONS["one"], max_tokens=1)
        wait_until(lambda: server.metrics()["benthic_model_tokens_total"] > length + 1)
        assert CHAT.ask(server, [*CONVERSATIONS["one"], ("assistant", [text]), ("user", ["And?"])])[1] > length
        assert server.metrics()[ENCODED] == 1


def test_another_image_of_the_same_size_is_a_divergence_and_no_eviction(api):
    salt = new_salt()
    for colour in ("red", "blue"):
        _, cached, _ = CHAT.ask(api, [("user", [painted(colour), "What is it?"])], cache_salt=salt)
    tokens = list(read_expected(MODEL, "expected-one")[0])
    image_start = tokens.index(max(tokens, key=tokens.count))
    miss = api.call("/status", headers={"X-Cache-Salt": salt})["last_miss"]
    assert (miss["reason"], miss["diverged_at"], cached) == ("diverged", image_start, image_start)


def test_the_template_and_the_properties_show_images(api):
    body = CHAT.body([("user", ["a", "b", WIDE, WIDE, "c"])])
    placeholder = "<|vision_start|><|image_pad|><|vision_end|>"
    expected = f"<|im_start|>user\na\nb{placeholder * 2}c<|im_end|>\n<|im_start|>assistant\n"
    assert api.call("/apply-template", body) == {"prompt": expected}
    assert api.call("/props")["modalities"]["vision"] is api.call("/status")["vision"] is True


def test_base64_is_read_in_every_usual_spelling(api):
    salt = new_salt()
    for file in (WIDE, WIDE + b"\xff", WIDE + b"\xff\xfe", TALL, SMALL):
        length = CHAT.ask(api, [("user", [file])], cache_salt=salt)[0]
        url_safe = base64.urlsafe_b64encode(file).decode().rstrip("=")
        for url in (
            encoded(file),
            f"data:;base64,{url_safe}",
            f"data:a/b;c=d;base64,{base64.encodebytes(file).decode()}",
        ):
            part = {"type": "image_url", "image_url": url}
            assert CHAT.ask(api, [("user", [part])], cache_salt=salt)[1] >= length - 1


@in_each_protocol
def test_a_bad_image_is_refused_by_its_field(api, protocol):
    place = f"{protocol.list_name}[0].content[1]"
    for file, cause in [
        (WIDE[:300], "is a damaged PNG image"),
        (b"", "is not a JPEG, PNG or WebP image"),
        (painted("red", kind="BMP"), "is not a JPEG, PNG or WebP image"),
        (painted("red", (402, 2)), "has 402 x 2 pixels"),
        (painted(0, (8193, 8192), mode="1"), "has 8193 x 8192 pixels"),
    ]:
        assert protocol.refusal(api, "a", file).startswith(f"{place}.{protocol.image_field} {cause}")
    for url, cause in [
        ("data:image/png;base64,AA*A", "is not base64"),
        ("data:image/png;base64,AA=AAAAA", "is not base64"),
        ("data:image/png,%89PNG", "must be a data URI"),
        (7, "must be a string"),
        (None, "is missing"),
    ]:
        assert protocol.refusal(api, "a", protocol.link(url)).startswith(f"{place}.{protocol.link_field} {cause}")


def test_a_conversation_has_a_limit_on_images_with_those_that_it_inherits(api):
    first = api.call(RESPONSES.path, RESPONSES.body(CONVERSATIONS["one"]))
    body = RESPONSES.body([("user", [painted("red")] * 1000)])
    assert api.call("/v1/responses/input_tokens", body)["input_tokens"] > 1000 * 8 * 3
    assert api.post(RESPONSES.path, body).json()["error"]["code"] == "context_length_exceeded"
    error = api.post(RESPONSES.path, {**body, "previous_response_id": first["id"]}).json()["error"]
    assert (error["param"], "1000 images" in error["message"]) == ("input[0].content[999].image_url", True)


def test_an_agent_goes_on_past_a_gif(api):
    gif, turns, salt = painted("red", kind="GIF"), [("user", ["Look."])], new_salt()
    assert "JPEG, PNG or WebP" in MESSAGES.refusal(api, gif)
    note = "[image left out: this model reads only text and JPEG, PNG or WebP images]"
    length = MESSAGES.ask(api, turns, MESSAGES.tool_round([note]), cache_salt=salt)[0]
    assert MESSAGES.ask(api, turns, MESSAGES.tool_round([gif]), cache_salt=salt)[1] >= length - 1


def test_the_flags_shrink_images_or_turn_them_off(benthic):
    with start(benthic, "--image-max-tokens", 10, "--image-min-tokens", 1) as server:
        whole = len(read_expected(MODEL, "expected-one")[0])
        assert CHAT.ask(server, CONVERSATIONS["one"])[0] == whole - 8 * 3 + 4 * 2
    with start(benthic, "--no-mmproj") as server:
        assert server.call("/props")["modalities"]["vision"] is server.call("/status")["vision"] is False
        for protocol in PROTOCOLS:
            assert "this model reads only text unless --mmproj" in protocol.refusal(server, WIDE)


@in_each_protocol
def test_nothing_is_fetched_without_the_flag_and_no_file_is_ever_opened(api, fetcher, host, protocol):
    assert "--allow-image-urls" in protocol.refusal(api, protocol.link(f"{host.url}/wide"))
    assert host.asked == []
    path = FIXTURES / "images" / "wide.png"
    for server in (api, fetcher):
        for url in (str(path), path.as_uri()):
            assert "opens no file" in protocol.refusal(server, protocol.link(url))


@in_each_protocol
def test_a_fetched_image_is_the_same_as_a_sent_one(fetcher, host, protocol):
    salt, link = new_salt(), protocol.link(f"{host.url}/hops/xxx")
    length, _, text = protocol.ask(fetcher, [("user", [WIDE, WIDE])], cache_salt=salt)
    fetched = protocol.ask(fetcher, [("user", [link, link])], cache_salt=salt)
    assert (fetched[0], fetched[1] >= length - 1, fetched[2]) == (length, True, text)
    assert host.asked == ["/hops/xxx", "/hops/xx", "/hops/x", "/wide"]


def test_a_fetch_is_bounded(benthic, fetcher, host):
    for paths, cause in [
        (["absent"], "status 404"),
        (["page"], "is not a JPEG, PNG or WebP image"),
        (["hops/xxxx"], "redirects"),
        (["local"], "could not be fetched"),
        (["padded/1", "padded/2"], "--max-body"),
    ]:
        message = CHAT.refusal(fetcher, *(CHAT.link(f"{host.url}/{path}") for path in paths))
        assert message.startswith(f"messages[0].content[{len(paths) - 1}].image_url.url") and cause in message
    with start(benthic, "--allow-image-urls", "--timeout", 2) as hasty:
        assert "timed out" in CHAT.refusal(hasty, CHAT.link(f"{host.url}/drip"))
