"""Chromium and Firefox with the extension installed. Both talk to loopback only.

Chromium also connects a UDP socket to a public address, to ask the kernel for an IPv6 route. That
sends nothing.
"""

import json
import os
import re
import shutil
import subprocess
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from playwright.async_api import async_playwright

EXTENSION = Path(__file__).parents[3] / "extension"
PATIENCE = 40
REPLIES_TIMEOUT_MS = 2000


def copy_extension(folder, site):
    """A copy whose only permitted site is the stand-in, and which gives up on a page sooner."""
    copy = shutil.copytree(EXTENSION, folder)
    manifest = json.loads((copy / "manifest.json").read_text())
    # Firefox's patterns take no port. The stand-in's host name sets it apart from Postbox.
    manifest["host_permissions"] = [re.sub(r":\d+$", "/*", site)]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    settings = (copy / "site.js").read_text()
    for name, value in {"SITE": site, "REPLIES_TIMEOUT_MS": REPLIES_TIMEOUT_MS}.items():
        settings, found = re.subn(rf"\b{name} = .*;", f"{name} = {json.dumps(value)};", settings)
        assert found == 1
    (copy / "site.js").write_text(settings)
    return copy


class Browser:
    """It has one tab under the test's control, which starts on the extension's popup."""

    def __init__(self, executable, folder, site):
        self.site = site
        self._executable = executable
        self._extension = copy_extension(folder / "extension", site)
        self._profile = folder / "profile"
        self._stack = AsyncExitStack()

    async def start(self):
        self._base = await self._launch()
        await self.open("popup.html")

    async def stop(self):
        await self._stack.aclose()

    async def open(self, name):
        await self._navigate(self._base + name)

    async def connect(self, server, token):
        """Skips the form, whose shortest pace is ten seconds."""
        await self.save(server=server, token=token, pace=0, nextAt=0)

    async def save(self, **state):
        await self.evaluate("state => chrome.storage.local.set(state)", state)

    async def text(self, selector="body"):
        return await self.evaluate("each => document.querySelector(each).textContent", selector)

    async def shows(self, text):
        with anyio.move_on_after(PATIENCE):
            while text not in await self.text():
                await anyio.sleep(0.05)
            return
        raise AssertionError(f"{text!r} is not in {' '.join((await self.text()).split())!r}")


class Chromium(Browser):
    OFFLINE = (
        "--disable-background-networking",
        "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    )

    async def _launch(self):
        playwright = await self._stack.enter_async_context(async_playwright())
        context = await playwright.chromium.launch_persistent_context(
            self._profile,
            executable_path=self._executable,
            chromium_sandbox=os.geteuid() != 0,
            args=[
                *self.OFFLINE,
                f"--disable-extensions-except={self._extension}",
                f"--load-extension={self._extension}",
            ],
        )
        self._stack.push_async_callback(context.close)
        [worker] = context.service_workers or [await context.wait_for_event("serviceworker")]
        self._page = await context.new_page()
        return worker.url.removesuffix("background.js")

    async def stop_worker(self):
        devtools = await self._page.context.new_cdp_session(self._page)
        await devtools.send("ServiceWorker.enable")
        await devtools.send("ServiceWorker.stopAllWorkers")

    async def _navigate(self, url):
        await self._page.goto(url)

    async def evaluate(self, function, argument=None):
        return await self._page.evaluate(function, argument)

    async def click(self, selector):
        await self._page.click(selector)

    async def fill(self, selector, text):
        await self._page.fill(selector, text)


class Firefox(Browser):
    """Driven through Marionette, whose messages are JSON with their length in front."""

    UUID = "3f2b8c1e-0000-4000-8000-5d6e7f8a9b0c"
    PREFERENCES = {
        "marionette.port": 0,
        "extensions.webextensions.uuids": json.dumps({"collector@postbox.invalid": UUID}),
        # Its own services are off, and whatever else is not for loopback meets a closed port.
        "app.normandy.enabled": False,
        "browser.region.network.url": "",
        "browser.safebrowsing.update.enabled": False,
        "datareporting.policy.dataSubmissionEnabled": False,
        "dom.push.connection.enabled": False,
        "extensions.update.enabled": False,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "network.dns.forceResolve": "127.0.0.1",
        "network.dns.native_https_query": False,
        "network.trr.mode": 5,
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": 1,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": 1,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
    }

    async def _launch(self):
        port_file = self._profile / "MarionetteActivePort"
        self._profile.mkdir(exist_ok=True)
        port_file.unlink(missing_ok=True)
        (self._profile / "user.js").write_text(
            "".join(
                f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
                for name, value in self.PREFERENCES.items()
            )
        )
        # Marionette needs system access to drive an extension's pages.
        flags = ["--headless", "--marionette", "--remote-allow-system-access"]
        process = await anyio.open_process(
            [self._executable, *flags, "--profile", self._profile],
            # With this variable, Firefox aborts rather than connect to another host.
            env=os.environ | {"HOME": str(self._profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._stack.push_async_callback(self._end, process)
        with anyio.fail_after(PATIENCE):
            while not (port_file.exists() and port_file.read_text()):
                await anyio.sleep(0.05)
        self._socket = await anyio.connect_tcp("127.0.0.1", int(port_file.read_text()))
        self._stack.push_async_callback(self._socket.aclose)
        self._incoming = BufferedByteReceiveStream(self._socket)
        self._last_id = 0
        await self._receive()  # its greeting
        await self._command("WebDriver:NewSession")
        await self._command("Addon:Install", path=str(self._extension), temporary=True)
        return f"moz-extension://{self.UUID}/"

    async def _end(self, process):
        with suppress(ProcessLookupError):
            process.terminate()
        await process.aclose()

    async def _receive(self):
        length = await self._incoming.receive_until(b":", 20)
        return json.loads(await self._incoming.receive_exactly(int(length)))

    async def _command(self, name, **parameters):
        self._last_id += 1
        message = json.dumps([0, self._last_id, name, parameters]).encode()
        # A command that was cut off in the middle would leave its reply to the next one.
        with anyio.fail_after(PATIENCE, shield=True):
            await self._socket.send(b"%d:%s" % (len(message), message))
            _, _, error, result = await self._receive()
        assert error is None, error
        return result.get("value")

    async def _navigate(self, url):
        await self._command("WebDriver:Navigate", url=url)

    async def _find(self, selector):
        element = await self._command("WebDriver:FindElement", using="css selector", value=selector)
        [reference] = element.values()
        return reference

    async def evaluate(self, function, argument=None):
        script = f"return ({function})(arguments[0]);"
        return await self._command("WebDriver:ExecuteScript", script=script, args=[argument])

    async def click(self, selector):
        await self._command("WebDriver:ElementClick", id=await self._find(selector))

    async def fill(self, selector, text):
        element = await self._find(selector)
        await self._command("WebDriver:ElementClear", id=element)
        await self._command("WebDriver:ElementSendKeys", id=element, text=text)


BROWSERS = {"chromium": Chromium, "firefox-esr": Firefox}
