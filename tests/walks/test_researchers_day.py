"""A researcher's day, in the browser and with the command."""

from playwright.sync_api import expect


def test_a_researchers_day(site):
    site.add_user("maria")
    page, roost = site.tab("maria"), site.shell("maria")
    site.change_rule("No GPU use", durationSeconds=3, armed=True)

    roost("run", "-n", "debug", "-g", "1", "-i", site.image, "--no-snapshot", "--", "sleep 600")
    page.goto("/jobs/")
    expect(page.get_by_role("link", name="debug")).to_be_visible()
    assert "debug" in site.await_mail("maria", "No GPU use")["Subject"]
