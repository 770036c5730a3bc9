from pathlib import Path

from playwright.async_api import expect

from tests.http.dashboard.support import MARKUP

EXAMPLE = Path(__file__).parents[3] / "examples" / "payments"


async def test_an_apps_page_is_in_the_menu_and_is_drawn(start_service, sign_in, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    service = await start_service(apps=["payments"])
    insert = "insert into payments.received (reference, cents) values ($1, 1250)"
    await service.db.execute(insert, MARKUP)
    operator = await sign_in(service, "read")
    await operator.page.get_by_role("link", name="Payments").click()
    await expect(operator.main.get_by_role("row").last).to_have_text(f"{MARKUP}12.50")
