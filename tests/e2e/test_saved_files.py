"""Files as other systems save them give what clean ones do, or an error that names the cause."""

import json
import shutil

import pytest
from agent_runs import ScriptedAgent, stdio_mock

TEXT = "Où est la clé ?\nSous le tapis.\n"
# As Notepad, PowerShell and git on Windows write them.
FORMS = ["utf-8-sig", "utf-16", "utf-16-le"]
every_form = pytest.mark.parametrize("encoding", FORMS)
QUICK = ("-t", 1, "-n", 8, "--temp", 0, "--ignore-eos")
ASCII_LOCALE = {"LC_ALL": "C"}


def saved(text, encoding):
    return text.encode() if encoding is None else text.replace("\n", "\r\n").encode(encoding)


@pytest.fixture
def save(tmp_path):
    """save(text, encoding) is a path with spaces and accents. The encoding None gives a clean file."""

    def write(text, encoding):
        path = tmp_path / f"mes données {encoding}.txt"
        path.write_bytes(saved(text, encoding))
        return path

    return write


@pytest.fixture
def model(fixtures, tmp_path):
    return shutil.copytree(fixtures / "models" / "llama", tmp_path / "mon modèle")


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("-f", TEXT),
        ("--system-prompt-file", TEXT),
        ("--chat-template-file", "é\n{% for message in messages %}\n{{ message.content }}\n{% endfor %}\n"),
        ("--grammar-file", '# Un café\nroot ::= "é" rest\nrest ::= [a-z]+\n'),
        ("--json-schema-file", '{\n"enum": ["é"]\n}\n'),
    ],
)
def test_a_file_of_run_gives_the_same_reply(benthic, model, save, flag, text):
    def reply(*arguments):
        return benthic("run", model, "Hi", *QUICK, *arguments, env=ASCII_LOCALE, text=False).stdout

    clean = reply(flag, save(text, None))
    assert clean != reply()
    assert [reply(flag, save(text, encoding)) for encoding in FORMS] == [clean] * len(FORMS)
    message = benthic.error("run", model, "Hi", flag, save(text, "latin-1"))
    assert "mes données latin-1.txt is not UTF-8" in message and "on line" in message


@every_form
def test_piped_lines_are_the_same_turns(benthic, tool, model, tmp_path, encoding):
    def chat(form):
        return benthic("run", model, "-i", *QUICK, input=saved(TEXT, form), text=False).stdout

    assert chat(encoding) == chat(None)
    agent = ScriptedAgent(tool("scripted_agent"), tmp_path)
    agent([], "-i", "--save", tmp_path / "talk", input=saved(TEXT, encoding))
    messages = json.loads((tmp_path / "talk").read_text(encoding="utf-8"))["messages"]
    assert [message["content"] for message in messages if message["role"] == "user"] == TEXT.splitlines()


@every_form
def test_the_agent_reads_its_servers_and_its_conversation(benthic, tool, save, tmp_path, encoding):
    servers = json.dumps(
        {"mcpServers": {"café": stdio_mock(tmp_path / "log", "one-tool")}}, ensure_ascii=False, indent=1
    )
    assert "echo" in benthic("agent", "unused", "--list-tools", "--no-files", "--mcp", save(servers, encoding)).stdout
    talk = save(json.dumps([{"role": "user", "content": "Où ?"}], ensure_ascii=False, indent=1), encoding)
    assert ScriptedAgent(tool("scripted_agent"), tmp_path).events([("Où ?", "Ici.")], "--resume", talk).answer == "Ici."


def test_an_error_in_json_names_its_line(benthic, save):
    path = save('{"mcpServers": {\n"a": {"command": "b"},\n}}\n', "utf-16")
    assert "invalid JSON on line 3: unexpected '}'" in benthic.error("agent", "unused", "--list-tools", "--mcp", path)
    assert "it is empty" in benthic.error("agent", "unused", "--list-tools", "--mcp", save("", "utf-8-sig"))


@every_form
def test_keys_are_read_from_a_file(serve, model, save, encoding):
    server = serve(model, "-t", 1, "--api-key-file", save("first\n# clé\nsecond\n", encoding))
    statuses = [server.get("/v1/models", {"x-api-key": key}).status for key in ("first", "second", "third")]
    assert statuses == [200, 200, 401]


def test_a_body_in_utf_16_is_named(serve, model):
    server, body = serve(model, "-t", 1), '{"content": "é"}'
    assert server.call("/tokenize", saved(body, "utf-8-sig")) == server.call("/tokenize", saved(body, None))
    for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
        assert "send it as UTF-8" in server.post("/tokenize", saved(body, encoding)).text


@every_form
def test_a_models_own_template_file_gives_the_same_reply(benthic, model, encoding):
    clean = benthic("run", model, "Hi", *QUICK, text=False).stdout
    template = json.loads((model / "tokenizer_config.json").read_text())["chat_template"]
    (model / "chat_template.jinja").write_bytes(saved(template, encoding))
    assert benthic("run", model, "Hi", *QUICK, text=False).stdout == clean


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"])
def test_a_models_json_may_have_a_mark_but_must_be_utf_8(benthic, model, name):
    clean = benthic("run", model, "Hi", *QUICK, text=False).stdout
    text = (model / name).read_text(encoding="utf-8")
    (model / name).write_bytes(saved(text, "utf-8-sig"))
    assert benthic("run", model, "Hi", *QUICK, text=False).stdout == clean
    for encoding in ("utf-16", "utf-16-le"):
        (model / name).write_bytes(saved(text, encoding))
        assert f"{name} is in UTF-16 or UTF-32; save it as UTF-8" in benthic.error("run", model, "Hi")
    (model / name).write_bytes(b'{"note": "caf\xe9",' + text.encode()[1:])
    message = benthic.error("run", model, "Hi")
    assert name in message and "UTF-8" in message


def test_a_config_may_have_the_numbers_that_only_python_writes(benthic, model):
    clean = benthic("run", model, "Hi", *QUICK, text=False).stdout
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps({**config, "unused": [float("nan"), float("inf")]}))
    assert benthic("run", model, "Hi", *QUICK, text=False).stdout == clean
