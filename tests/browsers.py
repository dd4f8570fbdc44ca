"""Debian's browsers, driven through Selenium. A test is skipped where a browser or its driver is not on the PATH."""

import json
import shutil
from contextlib import contextmanager, suppress

import pytest

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
ENTER, SHIFT, ESCAPE, END, RIGHT, DOWN = "\ue006", "\ue008", "\ue00c", "\ue010", "\ue014", "\ue015"


def start(name, downloads):
    """With both paths given, Selenium fetches nothing. The browser resolves no host name."""
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver = map(shutil.which, PROGRAMS[name])
    if not (program and driver):
        pytest.skip(f"{' and '.join(PROGRAMS[name])} are not both on the PATH.")
    if name == "chromium":
        options, service, kind = webdriver.ChromeOptions(), webdriver.ChromeService(driver), webdriver.Chrome
        for argument in (
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ):
            options.add_argument(argument)
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads), **allowed})
    else:
        options, service, kind = webdriver.FirefoxOptions(), webdriver.FirefoxService(driver), webdriver.Firefox
        options.add_argument("--headless")
        options.set_preference("network.dns.disabled", True)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.set_preference("browser.sessionhistory.max_total_viewers", 0)  # Back loads a page anew.
    options.binary_location, options.enable_bidi = program, True
    browser = kind(options=options, service=service)
    browser.set_window_size(1280, 900)
    return browser


@contextmanager
def watched(name, downloads):
    """A page, and the list of what it throws or its security policy blocks."""
    faults = []
    with start(name, downloads) as browser:
        browser.script.add_javascript_error_handler(lambda error: faults.append(error))
        browser.script.pin("() => addEventListener('securitypolicyviolation', (e) => { throw Error(e.blockedURI); })")
        yield Page(browser, downloads), faults


class Page:
    """The browser's current tab. Places are CSS selectors."""

    def __init__(self, browser, downloads):
        self.browser, self.downloads = browser, downloads

    def all(self, place):
        return self.browser.find_elements("css selector", place)

    def texts(self, place):
        read = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
        return self.browser.execute_script(read, place)

    def one(self, place, n=0):
        element = self.all(place)[n]
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element)
        return element

    def click(self, place, n=0):
        self.one(place, n).click()

    def double_click(self, place):
        self._actions().double_click(self.one(place)).perform()

    def fill(self, place, text):
        self.one(place).clear()
        self.one(place).send_keys(text)

    def choose(self, place, **values):
        """Pick these values in the menus of these names. Chromium's driver would fire no `input` event."""
        pick = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input', {bubbles: true}))"
        for name, value in values.items():
            self.browser.execute_script(pick, self.one(f"{place} select[name={name}]"), value)

    def drag(self, place, start, end):
        """From and to these offsets from the element's middle."""
        element, actions = self.one(place), self._actions()
        actions.move_to_element_with_offset(element, *start).click_and_hold()
        actions.move_to_element_with_offset(element, *end).release().perform()

    def wheel(self, place, offset, by):
        from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

        self._actions().scroll_from_origin(ScrollOrigin(self.one(place), *map(int, offset)), 0, by).perform()

    def run(self, script):
        """Through BiDi, since in Firefox `execute_script` does not see a page's constants and classes."""
        call = f"async () => JSON.stringify(await (async () => {{ {script} }})() ?? null)"
        return json.loads(self.browser.script.execute(call)["value"])

    def type(self, keys):
        self._actions().send_keys(keys).perform()

    def type_shifted(self, keys):
        self._actions().key_down(SHIFT).send_keys(keys).key_up(SHIFT).perform()

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.browser, 60, 0.02).until(lambda _: condition())

    def decisions(self):
        """A letter for each card: accepted, rejected or undecided."""
        return "".join(card.get_attribute("data-decision")[0] for card in self.all("#fixes .fix"))

    def download(self, folder):
        """Save the corrected table in a new folder below this one."""

        def finished():
            # On the way there are drafts with other names, and in Firefox an empty file with this one.
            with suppress(FileNotFoundError):
                return file.stat().st_size and list(self.downloads.iterdir()) == [file]

        for earlier in self.downloads.iterdir():
            earlier.unlink()
        file = self.downloads / self.run("return data.table.name")
        self.click("#download")
        self.wait(finished)
        (folder / "downloads").mkdir(exist_ok=True)
        return folder / "downloads" / shutil.move(file, folder / "downloads" / file.name)

    def _actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser, duration=0)
