"""Debian's Chromium, headless, on a node's dashboard."""

from client import eventually
from selenium import webdriver
from selenium.webdriver.common.by import By

DESKTOP, PHONE = (1280, 1200), (360, 740)
# It may reach this machine and nothing else, not even for its own updates.
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS:
            options.add_argument(flag)
        super().__init__(options, webdriver.ChromeService("/usr/bin/chromedriver"))

    def visit(self, node, size=DESKTOP):
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": size == PHONE}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.get(node.url)

    def one(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression="it.textContent"):
        """In one step, because the page redraws itself."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})"
        return self.execute_script(script, selector)

    def wait_for(self, selector, words):
        eventually(lambda: any(words in text for text in self.each(selector)))

    def rectangles(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")

    def press(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def faults(self):
        """Script errors and breaches of the page's policy. A request that a node refuses is neither."""
        return [entry["message"] for entry in self.get_log("browser") if entry["source"] != "network"]
