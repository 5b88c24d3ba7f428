import pytest
from playwright.sync_api import expect
from support import COLLINS, HOPPER, covered, encoded, serving


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving("--gallery", tmp_path_factory.mktemp("page") / "people.db") as client:
        yield str(client.base_url)


@pytest.fixture
def page(browser, address):
    page, problems = browser.new_page(viewport={"width": 375, "height": 740}), []
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda request: request.url.startswith((address, "data:", "blob:")) or problems.append(request.url)
    )
    page.goto(address)
    expect(page.locator("#gallery")).to_be_visible()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert problems == []
    page.close()


def choose(page, slot, content):
    with page.expect_file_chooser() as chooser:
        page.locator(f"#{slot}").get_by_role("button", name="Choose").press("Enter")
    chooser.value.set_files({"name": "photo.png", "mimeType": "image/png", "buffer": content})


def drop(page, slot, content):
    make = (
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.jpg')); return d }"
    )
    page.dispatch_event(f"#{slot}", "drop", {"dataTransfer": page.evaluate_handle(make, list(content))})


def test_comparing_two_photos(page):
    choose(page, "first", COLLINS.read_bytes())
    choose(page, "second", encoded(covered(COLLINS)))
    expect(page.locator("#verdict .headline")).to_have_text("Same person")
    expect(page.locator("#second .badge")).to_have_text("Mask")
    expect(page.locator("#second .crop")).to_be_visible()
    score, threshold = (page.locator(f"#verdict .{mark}") for mark in ("score", "threshold"))
    assert score.bounding_box()["x"] > threshold.bounding_box()["x"]
    before = threshold.text_content()
    page.get_by_label("Admit a stranger").select_option(label="1 time in 100")
    expect(threshold).not_to_have_text(before)
    drop(page, "first", HOPPER.read_bytes())
    expect(page.locator("#verdict .headline")).to_have_text("No match")


def test_the_camera(page):
    choose(page, "first", COLLINS.read_bytes())
    page.locator("#second").get_by_role("button", name="Camera").click()
    page.get_by_role("button", name="Take photo").click()
    expect(page.locator("#verdict .detail")).to_contain_text("Second photo: No face")  # Chromium's test pattern


def test_enrol_check_and_forget_by_keyboard(page):
    name, headline = "<img src=x onerror=boom()>", page.locator("#gallery-verdict .headline")
    choose(page, "visitor", COLLINS.read_bytes())
    page.get_by_label("Name").fill(name)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#people li")).to_contain_text(name)
    choose(page, "visitor", encoded(covered(COLLINS)))
    page.get_by_role("button", name="Check").press("Enter")
    expect(headline).to_have_text(name)
    choose(page, "visitor", HOPPER.read_bytes())
    page.get_by_role("button", name="Who is this?").press("Enter")
    expect(headline).to_have_text("A stranger")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Forget").press("Enter")
    expect(page.locator("#people li")).to_have_count(0)
