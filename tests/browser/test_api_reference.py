from playwright.sync_api import expect

from tests.browser.faults import Inspector
from tests.support.parts import PATIENCE


def test_the_reference_calls_a_route_under_its_strict_policy_and_loads_nothing_from_elsewhere(demo, page):
    complaints, addresses, inspector = [], [], Inspector(page)
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("request", lambda request: addresses.append(request.url))
    policy = page.goto(f"{demo.url}/api/docs").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    page.locator("h3[data-tag=sign-in]").click(timeout=1000 * PATIENCE)
    route = page.locator("#operations-sign-in-getInfo")
    route.get_by_text("/api/v2/info").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text("PAI RESTful API")
    assert complaints == []
    assert [each for each in addresses if not each.startswith((demo.url, "data:"))] == []
    faults = inspector.faults("main")
    assert not faults, "\n".join(faults)
