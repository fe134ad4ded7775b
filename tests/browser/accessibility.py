from axe_playwright_python.sync_playwright import Axe

WCAG_22_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}


def assert_accessible(page):
    results = Axe().run(page, options=WCAG_22_AA)
    assert not results.violations_count, results.generate_report()
