from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support import find_program


@contextmanager
def open_page(url):
    """Fails if the page raises an error or requests a resource outside `url`."""
    executable_path, errors = find_program("chromium"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable_path).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "request", lambda request: request.url.startswith((url, "data:", "blob:")) or errors.append(request.url)
        )
        page.goto(url)
        yield page
    assert not errors
