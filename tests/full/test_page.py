"""The server's page in Chromium, over the scripted model."""

import re

import pytest
from browser import Page, start_chromium
from selenium.webdriver import Keys

CODE = 'if a < b and c:\n    print("<b>&amp;</b>")'
DOCUMENT = f"""# Zones

Some **bold**, *slanted*, ~~gone~~ and `a<b &amp;` text &amp; a \\* [link](https://example.invalid/a?b=1&c=2).

3. sunlight
4. twilight
   - dim
   - [x] cold

| Zone | Depth |
|---|--:|
| a \\| b | {"4,000" * 30} |

```python
{CODE}
```

> Quoted.
"""
MARKUP = [
    "<script>window.ran = true</script>",
    '<img src="https://example.invalid/a.png" onerror="window.ran = true">',
    '<a href="https://example.invalid/">a</a> <style>body { display: none }</style>',
    "[a](javascript:window.ran=true)",
    "[a](JaVa&#83;cript:window.ran=true)",
    "[a](data:text/html,hello)",
    "[a](//example.invalid/)",
    "[a](/v1/models)",
    "<javascript:window.ran=true>",
    "![a](data:image/png;base64,AAAA)",
]
LONG = " ".join(f"word{number}" for number in range(3000))
REPLIES = {
    "document": DOCUMENT,
    "markup": "\n\n".join(MARKUP),
    "picture": "![a reef](https://example.invalid/reef.png)",
    "nested": ">" * 6000 + " deep",
    "stairs": ">" * 100 + " deep",
    "stars": "*a " * 2000 + "end",
    "ponder": "<think>\nLet me see.\n</think>\n\nForty-two.",
    "ramble": LONG,
    "pirate": "Arr.",
    "first": "One.",
    "second": "Two.",
    "": "Hello.",
}


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def visit(chromium, scripted):
    """visit(*flags) starts a server, which is then page.server, and opens its page."""
    page = Page(chromium)

    def open_page(*flags, **options):
        page.server = scripted(REPLIES.items(), *flags, **options)
        page.screen(1280, 800)
        page.complaints()
        chromium.get(page.server.url)
        return page

    yield open_page
    page.run("localStorage.clear(); sessionStorage.clear()")
    chromium.get("about:blank")


def numbers(text):
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", text)]


def counts(page):
    """Reused and computed, under the last reply."""
    return numbers(" ".join(page.texts(".assistant:last-child .counts .swatch")))


def recent(page):
    return page.server.call("/status")["recent"]


def change_settings(page, **values):
    page.button("Settings").click()
    for name, value in values.items():
        page.one(f"#settings [name={name}]").send_keys(value)
    page.button("Save").click()
    page.until(lambda: not page.all("dialog[open]"))


def test_markdown_becomes_elements_and_code_can_be_copied(visit):
    page = visit()
    page.say("document")
    for selector, texts in {
        "h4": ["Zones"],
        "h4 + p": ["Some bold, slanted, gone and a<b &amp; text & a * link."],
        ":is(strong, em, del)": ["bold", "slanted", "gone"],
        'a[href="https://example.invalid/a?b=1&c=2"][rel="noopener noreferrer"]': ["link"],
        'ol[start="3"] > li:first-child': ["sunlight"],
        "ol ul li": ["dim", "cold"],
        "li:has(> :checked)": ["cold"],
        "th": ["Zone", "Depth"],
        "td:first-child": ["a | b"],
        "pre": [CODE],
        "blockquote": ["Quoted."],
    }.items():
        assert page.texts(f".markdown {selector}") == texts, selector
    assert page.one(".markdown td + td").value_of_css_property("text-align") == "right"

    page.button("Copy code").click()
    page.until(lambda: page.texts("#announcer") == ["Copied"])
    page.one("#message").send_keys(Keys.CONTROL, "v")
    assert page.one("#message").get_property("value") == CODE
    assert page.complaints() == []


def test_text_from_the_model_the_user_and_the_server_is_inert(visit):
    page = visit("--alias", "<i>model</i>")
    page.say("markup <b>mine</b>")
    assert page.texts(".user > .plain") == ["markup <b>mine</b>"]
    assert page.texts(".assistant > .markdown > *") == MARKUP
    assert page.all("#turns :is(a, b, img, script, style)") == []
    page.say("picture")
    assert page.texts('#turns a[href="https://example.invalid/reef.png"]') == ["Image: a reef"]
    assert page.all("#turns img") == []
    page.until(lambda: page.one("#model").text.startswith("<i>model</i>"))

    assert page.run("return window.ran") is None
    fetched = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert fetched and all(address.startswith(page.server.url) for address in fetched)
    assert page.complaints() == []


def test_markdown_that_would_exhaust_the_parser_is_shown_as_it_is(visit):
    page = visit()
    for name in ("nested", "stairs", "stars"):
        page.say(name)
        assert page.conversation()[-1] == REPLIES[name]
    assert page.complaints() == []


def test_reasoning_is_folded(visit):
    page = visit()
    page.say("ponder")
    assert page.conversation() == ["ponder", "Forty-two."]
    assert page.one("details").text == "Reasoning"
    page.one("summary").send_keys(Keys.ENTER)
    assert page.one("details").text == "Reasoning\nLet me see."


def test_each_turn_shows_the_tokens_that_the_server_reused_and_computed(visit):
    page = visit()
    page.say("first")
    cold = counts(page)
    page.say("second")
    warm = counts(page)
    assert [warm, cold] == [[request["reused"], request["computed"]] for request in recent(page)]
    assert cold[0] == 0 < cold[1] <= warm[0]


def test_prefill_shows_progress_and_a_stopped_one_is_reused(visit):
    page = visit(seconds_per_token=0.002)
    page.send("first " + "tide " * 2000)
    script = "const bar = document.querySelector('[role=progressbar]'); return bar && +bar.ariaValueNow && [+bar.ariaValueNow, +bar.ariaValueMax]"
    done, total = page.until(lambda: page.run(script))
    page.button("Stop").click()
    assert page.until(lambda: recent(page))[0]["state"] == "cancelled"
    assert 0 < done < total == recent(page)[0]["prompt_tokens"]
    page.button("Retry this reply").click()
    page.wait_for_reply()
    assert page.conversation()[1] == "One."
    assert counts(page)[0] >= done


def test_escape_stops_a_reply_and_keeps_what_came(visit):
    page = visit(seconds_per_token=0.01)
    page.send("ramble")
    page.until(lambda: "word3" in page.conversation()[1])
    page.press(Keys.ESCAPE)
    page.wait_for_reply()
    assert LONG.startswith(page.conversation()[1])
    assert "Stopped" in page.one(".counts").text
    assert page.until(lambda: recent(page))[0]["state"] == "cancelled"


def test_editing_replaces_later_turns_and_undo_brings_them_back(visit):
    page = visit()
    page.say("first")
    page.say("second")
    before = ["first", "One.", "second", "Two."]
    page.all(".user button")[0].click()
    page.press(" pirate", Keys.ESCAPE)
    assert page.conversation() == before
    assert page.focused() == "Edit this message"
    page.press(Keys.ENTER, " pirate", Keys.ENTER)
    page.wait_for_reply()
    assert page.conversation() == ["first pirate", "Arr."]
    page.button("Undo").click()
    assert page.conversation() == before
    page.button("New chat").click()
    assert page.conversation() == []
    page.button("Undo").click()
    page.driver.refresh()
    assert page.conversation() == before


def test_settings_reach_the_server_and_survive_a_reload_with_the_conversation(visit):
    page = visit()
    change_settings(page, system="Talk as a pirate.", maxTokens="5")
    page.say("first")
    shown = counts(page)
    page.one("#message").send_keys("ramble")
    page.driver.refresh()
    assert page.conversation() == ["first", "Arr."]
    assert counts(page) == shown
    page.press(Keys.ENTER)
    page.wait_for_reply()
    assert recent(page)[0]["generated"] == 5
    assert "token limit" in page.texts(".counts")[-1]


def test_a_reload_in_mid_reply_keeps_what_came(visit):
    page = visit(seconds_per_token=0.01)
    page.send("ramble")
    page.until(lambda: "word3" in page.conversation()[1])
    page.driver.refresh()
    assert page.conversation()[1].startswith("word0 word1 word2 word3")
    assert "Stopped" in page.one(".counts").text


@pytest.mark.parametrize("stored", ["{", '{"role": "user"}', '[null, {"role": "user"}]'])
def test_a_damaged_store_starts_an_empty_chat(visit, stored):
    page = visit()
    page.run("localStorage['benthic.turns.1'] = localStorage['benthic.settings.1'] = arguments[0]", stored)
    page.driver.refresh()
    page.say("first")
    assert page.conversation() == ["first", "One."]


def test_a_refusal_and_a_lost_server_are_explained(visit):
    page = visit("-c", "256")
    page.say("tide " * 400)
    assert "maximum context length is 256" in page.one(".error").text
    page.server.stop()
    page.button("Retry this reply").click()
    page.wait_for_reply()
    assert "No answer from the server" in page.one(".error").text
    assert page.conversation()[0] == "tide " * 400
    page.until(lambda: page.one("#connection").text == "The server does not answer")


def test_the_key_is_asked_for_until_it_is_right(visit):
    page = visit("--api-key", "open sesame")
    page.until(lambda: page.all("#key[open]"))
    page.press("wrong", Keys.ENTER)
    page.until(lambda: "did not accept" in page.one("#key-reason").text)
    page.press(Keys.ESCAPE)
    page.send("first")
    page.until(lambda: page.all("#key[open]"))
    page.press("open sesame", Keys.ENTER)
    page.wait_for_reply()
    page.driver.refresh()
    page.say("second")
    assert page.conversation() == ["first", "One.", "second", "Two."]


def test_the_live_view_follows_other_clients(visit):
    page = visit()
    for ending in ("reef " * 100, "kelp " * 100):
        messages = [{"role": "user", "content": "ramble " + "tide " * 200 + ending}]
        page.server.call("/v1/chat/completions", {"messages": messages, "max_tokens": 20})
    status = page.server.call("/status")
    page.until(lambda: page.texts("#requests td:nth-child(2)") == ["at limit"] * 2)
    expected = [number for each in status["recent"] for number in (each["reused"], each["computed"], 20)]
    assert numbers(" ".join(page.texts("#requests td:nth-child(n+3):nth-child(-n+5)"))) == expected
    assert [len(page.all(f".chart:nth-child({number}) circle")) for number in (1, 2)] == [2, 2]
    assert status["last_miss"]["explanation"] in page.one("#miss").text
    assert re.search(r"[1-9][\d.]* [KM]iB kept", page.one("#cache").text)
    assert page.complaints() == []


def test_the_keyboard_alone_is_enough(visit):
    page = visit()
    page.press("first")
    page.press_shifted(Keys.ENTER)
    page.press("line", Keys.ENTER)
    page.wait_for_reply()
    assert page.conversation() == ["first\nline", "One."]
    assert page.texts("#announcer")[0].strip() == "One."
    stops = []
    while stops[-1:] != ["Settings"] and len(stops) < 10:
        page.press_shifted(Keys.TAB)
        stops.append(page.focused())
    assert stops == ["Retry this reply", "Copy this reply", "Edit this message", "Conversation", "Settings"]
    page.press(Keys.ENTER)
    assert page.focused() == "System prompt"
    page.press(Keys.ESCAPE)
    assert page.focused() == "Settings"


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_axe_finds_no_fault(visit, dark):
    page = visit()
    page.screen(1280, 1400, dark=dark)
    page.say("ponder")
    page.say("document")
    page.until(lambda: page.all("#requests tbody tr + tr"))
    background = page.run("return getComputedStyle(document.body).backgroundColor")
    assert (numbers(background)[0] < 128) == dark
    assert page.accessibility_faults() == []
    page.button("Settings").click()
    assert page.accessibility_faults() == []


def test_a_phone_shows_one_view_at_a_time_within_its_width(visit):
    page = visit()
    page.screen(340, 700, phone=True)
    page.say("document")
    for shown, hidden, button in (("#live", "#chat", "Live"), ("#chat", "#live", "Chat")):
        page.button(button).click()
        assert page.one(shown).is_displayed() and not page.one(hidden).is_displayed()
        widths = page.run(
            "return [...document.querySelectorAll('html, #transcript, #live')].map((node) => node.scrollWidth)"
        )
        assert max(widths) == 340
    assert page.accessibility_faults() == []
