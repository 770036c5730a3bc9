"""Someone at the dashboard, who finds things by what they say."""

from playwright.async_api import expect

MARKUP = '<img src=x onerror="document.title=1"><b id=injected>'
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=15_000)


class Operator:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.faults = []
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._hear)
        page.on(
            "request",
            lambda request: request.url.startswith(url) or self.faults.append(request.url),
        )
        self.main = page.locator("main")
        self.dialog = page.get_by_role("dialog")

    def _hear(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    async def sign_in(self, token):
        await self.page.goto(self.url + "/")
        await self.page.get_by_label("Token").fill(token)
        await self.page.keyboard.press("Enter")
        await self.drawn()

    async def visit(self, path):
        await self.page.goto(self.url + path)
        await self.drawn()

    async def drawn(self):
        await self.page.wait_for_selector("main[aria-busy=false]", state="attached")
        assert await self.page.locator("#trouble").text_content() == ""

    async def follow(self, name):
        async with self.page.expect_navigation():
            await self.main.get_by_role("link", name=name).first.click()
        await self.drawn()

    async def search(self, label, text):
        await self.main.get_by_label(label, exact=True).fill(text)
        async with self.page.expect_navigation():
            await self.page.keyboard.press("Enter")
        await self.drawn()

    async def press(self, button, row=None):
        place = self.main.get_by_role("row").filter(has_text=row) if row else self.main
        await place.get_by_role("button", name=button, exact=True).click()

    async def answer(self, fields=None):
        """Fill in the open dialog, and confirm it."""
        for label, text in (fields or {}).items():
            await self.dialog.get_by_label(label).fill(text)
        await self.dialog.get_by_role("button").last.click()

    async def sees(self, *texts):
        for text in texts:
            await expect(self.main).to_contain_text(text)

    async def is_told(self, text):
        await expect(self.page.locator("#toast")).to_contain_text(text)

    async def tour(self, pages):
        """Each page must show its text, with no markup taken from the data, and fit a phone."""
        await self.page.set_viewport_size(PHONE)
        for path, text in pages.items():
            await self.visit(path)
            assert text in await self.main.text_content(), path
            assert await self.page.locator("#injected").count() == 0, path
            assert (
                await self.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            ), path
