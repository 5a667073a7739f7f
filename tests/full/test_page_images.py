"""Images in the server's page, in Chromium, on the tiny Qwen3-VL checkpoint."""

import base64
import shutil

import pytest
from browser import Page, start_chromium
from model_fixtures.expected import read_expected
from PIL import Image
from selenium.webdriver import Keys

# Gives a file to the page as the browser does. Returns whether the page left the event to the browser.
OFFER = """
const [kind, name, type, base64] = arguments;
const data = new DataTransfer();
data.items.add(new File([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))], name, { type }));
const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
const event = kind === "paste" ? new ClipboardEvent(kind, options) : new DragEvent(kind, options);
return document.getElementById(kind === "paste" ? "message" : "transcript").dispatchEvent(event);
"""


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def model(fixtures):
    return fixtures / "models" / "qwen3vl"


@pytest.fixture
def wide(fixtures):
    return fixtures / "images" / "wide.png"


@pytest.fixture
def visit(chromium, serve, model):
    page = Page(chromium)

    def open_page(*flags):
        page.server = serve(model, "-t", 1, "-n", 4, "--temp", 0, *flags)
        page.screen(1280, 800)
        page.complaints()
        chromium.get(page.server.url)
        page.until(lambda: page.one("#model").text)
        return page

    yield open_page
    chromium.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": page.server.url, "storageTypes": "all"})
    chromium.get("about:blank")


def offer(page, kind, path):
    media_type = {".jpg": "image/jpeg", ".txt": "text/plain"}.get(path.suffix, f"image/{path.suffix[1:]}")
    return page.run(OFFER, kind, path.name, media_type, base64.b64encode(path.read_bytes()).decode())


def wait_for_images(page, place, names):
    page.until(lambda: [each.accessible_name for each in page.all(f"{place} canvas")] == names)


def prompt_of_next_reply(page, action):
    before = page.server.call("/status")["totals"]["requests"]
    action()
    page.until(lambda: page.server.call("/status")["totals"]["requests"] > before)
    page.wait_for_reply()
    return page.server.call("/status")["recent"][0]["prompt_tokens"]


def ask_about(page, path):
    offer(page, "paste", path)
    return prompt_of_next_reply(page, lambda: page.send("What is it?"))


def stored_images(page):
    return page.run("""return new Promise((resolve) => indexedDB.open("benthic.images.1").onsuccess = ({ target }) => {
        target.result.transaction("files").objectStore("files").count().onsuccess = (event) => resolve(event.target.result);
    })""")


def test_images_are_chosen_pasted_dropped_and_removed(visit, model, wide, tmp_path):
    page = visit()
    page.press(Keys.TAB)
    assert page.focused() == "Attach images"
    page.run("document.getElementById('files').onclick = () => !(window.picked = true)")
    page.press(Keys.ENTER)
    assert page.run("return window.picked")

    page.one("#files").send_keys(str(shutil.copy(wide, tmp_path / "<b>.png")))
    offer(page, "paste", wide.with_name("tall.jpg"))
    assert offer(page, "drop", wide.with_name("small.webp")) is False
    (tmp_path / "notes.txt").write_text("no image")
    offer(page, "drop", tmp_path / "notes.txt")
    page.until(lambda: "notes.txt" in page.one("#notice").text)
    wait_for_images(page, ".dock", ["<b>.png", "tall.jpg", "small.webp"])
    assert page.accessibility_faults() == []
    page.screen(340, 700, phone=True)
    assert page.run("return document.documentElement.scrollWidth") == 340
    page.screen(1280, 800)

    page.button("Remove tall.jpg").send_keys(Keys.ENTER)
    assert page.focused() == "Message"
    page.button("Remove small.webp").click()
    assert prompt_of_next_reply(page, lambda: page.send("What is it?")) == len(read_expected(model, "expected-one")[0])
    wait_for_images(page, ".user", ["<b>.png"])
    assert page.all(".dock canvas") == page.all("#turns b") == page.complaints() == []


def test_a_format_that_the_server_lacks_is_converted_and_needs_no_text(visit, wide, tmp_path):
    page = visit()
    Image.open(wide).convert("RGB").save(tmp_path / "wide.bmp")
    offer(page, "drop", tmp_path / "wide.bmp")
    prompt_of_next_reply(page, page.button("Send").click)
    assert page.server.metrics()["benthic_images_encoded_total"] == 1


def test_images_survive_retry_edit_undo_and_a_reload(visit, wide):
    page = visit()
    length = ask_about(page, wide)

    def retry():
        return prompt_of_next_reply(page, page.button("Retry this reply").click)

    assert retry() == length
    page.button("Edit this message").click()
    assert prompt_of_next_reply(page, lambda: page.press("?", Keys.ENTER)) == length + 1
    page.driver.refresh()
    page.button("Edit this message").click()
    page.button("Remove wide.png").click()
    # 8 x 3 tokens, between two markers.
    assert prompt_of_next_reply(page, lambda: page.press(Keys.ENTER)) == length + 1 - 26
    page.until(lambda: stored_images(page) == 0)
    page.button("Undo").click()
    page.until(lambda: stored_images(page) == 1)
    page.driver.refresh()
    wait_for_images(page, ".user", ["wide.png"])
    assert retry() == length + 1
    assert page.server.metrics()["benthic_images_encoded_total"] == 1
    page.button("New chat").click()
    page.until(lambda: stored_images(page) == 0)


def test_full_storage_loses_an_image_but_no_text(visit, wide, tmp_path):
    page = visit()
    page.run("localStorage.filler = 'x'.repeat(5 * 2 ** 20 - 5000)")
    page.driver.execute_cdp_cmd("Storage.overrideQuotaForOrigin", {"origin": page.server.url, "quotaSize": 1})
    (tmp_path / "big.png").write_bytes(wide.read_bytes() + bytes(100_000))
    length = ask_about(page, tmp_path / "big.png")
    page.until(lambda: "could not store an image" in page.one("#notice").text)
    conversation = page.conversation()
    page.driver.refresh()
    assert page.conversation() == conversation
    page.until(lambda: "big.png was not stored" in page.one(".user").text)
    assert prompt_of_next_reply(page, page.button("Retry this reply").click) == length - 26


def test_a_text_model_offers_no_attaching(visit, wide):
    page = visit("--no-mmproj")
    assert not page.one("#attach").is_displayed()
    assert offer(page, "drop", wide) is False
    assert page.one("#notice").text == "This model reads only text."
    assert page.all(".thumbnails li") == []
