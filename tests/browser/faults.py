"""Finds what keeps people from using a page: axe-core's findings, sideways scrolling and unseen focus."""

from pathlib import Path

from tests.support.parts import require

AXE = Path(__file__).parents[2] / ".test-parts/axe/node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1360, "height": 900}, {"width": 360, "height": 740}


class Inspector:
    """Make it before the tab opens a page."""

    def __init__(self, page):
        require(AXE.exists(), "axe-core is missing: run scripts/install-test-parts")
        page.add_init_script(path=AXE)
        page.add_init_script(path=Path(__file__).with_suffix(".js"))
        self._page = page
        self._checks = [("allFaults", DESKTOP, "light"), ("faultsOfLooks", PHONE, "dark")]

    def faults(self, selector="html"):
        """Only the rules about looks are run for the second width and scheme."""
        found = []
        for check, size, scheme in self._checks:
            self._page.set_viewport_size(size)
            self._page.emulate_media(color_scheme=scheme)
            faults = self._page.evaluate(f"selector => {check}(selector)", selector)
            found += [f"({size['width']} px, {scheme}) {fault}" for fault in faults]
        self._checks.reverse()  # the next page starts as this one ends, which saves drawing it once
        return found
