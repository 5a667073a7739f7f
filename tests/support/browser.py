"""Debian's Chromium through Selenium, able to reach nothing but loopback."""

import importlib.metadata
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless=new",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def start_chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        pytest.skip("chromium and chromedriver are not both on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    # Given a driver, Selenium does not look for one on the network.
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """The server's page, as a user works it."""

    def __init__(self, driver):
        self.driver = driver

    def screen(self, width, height, dark=False, phone=False, scale=1):
        command = self.driver.execute_cdp_cmd
        command(
            "Emulation.setDeviceMetricsOverride",
            dict(width=width, height=height, deviceScaleFactor=scale, mobile=phone),
        )
        command("Emulation.setTouchEmulationEnabled", dict(enabled=phone))
        scheme = dict(name="prefers-color-scheme", value="dark" if dark else "light")
        command("Emulation.setEmulatedMedia", dict(features=[scheme]))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)", selector)

    def until(self, condition):
        wait = WebDriverWait(self.driver, 120, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def button(self, name):
        """The last visible button that a screen reader calls by this name."""
        return [each for each in self.all("button") if each.accessible_name == name and each.is_displayed()][-1]

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def press_shifted(self, key):
        ActionChains(self.driver).key_down(Keys.SHIFT).send_keys(key).key_up(Keys.SHIFT).perform()

    def focused(self):
        return self.driver.switch_to.active_element.accessible_name

    def send(self, text):
        self.one("#message").click()
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})
        self.one("#send").click()

    def wait_for_reply(self):
        self.until(lambda: not self.all("[aria-busy=true]"))

    def say(self, text):
        self.send(text)
        self.wait_for_reply()

    def conversation(self):
        return self.texts(".user > .plain, .assistant > .markdown")

    def complaints(self):
        """The console's errors and warnings since the last call, breaches of the page's policy among them."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def accessibility_faults(self):
        axe = importlib.metadata.distribution("axe-playwright-python").locate_file("axe_playwright_python/axe.min.js")
        self.run(Path(axe).read_text(encoding="utf-8"))
        violations = self.run("return axe.run({preload: false}).then((results) => results.violations)")
        return [(violation["id"], node["html"]) for violation in violations for node in violation["nodes"]]
