"""The console, as a user works it."""

from conftest import Serve, Server
from playwright.sync_api import Browser, Locator, Page, expect

SHOP = """@app(name='shop')
def variable least = 10;
def variable rebate per customer = 0.0;
def stream Orders;
@export(kind='large')
def stream Large;
@export(kind='net')
def stream Net;
from Orders filter amount > $least insert into Large;
from Orders map amount - $rebate as net select net insert into Net;
"""
AUDIT = "@app(name='audit') @import(subscription='kind == \"large\"') def stream Seen;"
HOSTILE = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


def shop(serve: Serve) -> Server:
    """Two apps, and orders of 1 to 20."""
    server = serve()
    server.log({"deploy": SHOP}, {"deploy": AUDIT})
    server.send("Orders", *({"amount": amount, "customer": "ann"} for amount in range(1, 21)))
    return server


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def card(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def cells(inside: Locator, text: str) -> Locator:
    return inside.locator("tbody tr", has_text=text).locator("td")


def test_a_change_is_previewed_applied_marked_and_taken_back(serve: Serve, browser: Browser, page: Page) -> None:
    server = shop(serve)
    page.goto(server.url)
    card(page, "Graph").get_by_role("link", name="$least").click()
    expect(page.get_by_label("New value")).to_have_value("10")
    page.get_by_label("New value").fill("15")
    button(page, "Preview").click()
    expect(page.locator(".preview")).to_contain_text("0 rows gained and 10 rows lost")
    expect(cells(page.locator(".preview"), "shop.Large")).to_have_text(["shop.Large", "10", "5", "−5 −50%"])
    assert server.variable("least")["value"] == 10

    page.get_by_label("Reason").fill("zu viele Aufträge ✓")
    button(page, "Apply").click()
    expect(page.get_by_label("Present value")).to_have_text("15")
    expect(page.locator(".mark text", has_text="least = 15")).to_be_visible()
    expect(card(page, "History").locator("tbody tr").first).to_contain_text("zu viele Aufträge ✓")

    server.send("Orders", {"amount": 14.5}, {"amount": 15.5})
    tail = browser.new_page()
    tail.goto(f"{server.url}/#/tail?stream=shop.Large")
    expect(card(tail, "Newest rows").locator("tbody tr").first).to_contain_text("15.5")
    expect(card(tail, "Newest rows").locator("tbody tr")).to_have_count(11)
    tail.close()

    button(page, "Set 10 again").click()
    expect(page.get_by_label("Present value")).to_have_text("10")
    server.send("Orders", {"amount": 14.5})
    assert [event["amount"] for event in server.events("Large")][10:] == [15.5, 14.5]

    button(page, "Use least = 15").click()
    expect(page.get_by_label("New value")).to_have_value("15")
    button(page, "Use the first value").click()
    expect(page.get_by_label("New value")).to_have_value("10")


def test_a_key_gets_its_own_value_and_numbers_stay_as_written(serve: Serve, page: Page) -> None:
    server = shop(serve)
    page.goto(f"{server.url}/#/variables?app=shop&name=rebate")
    expect(page.get_by_label("New value")).to_have_value("0.0")
    page.get_by_label("New value").fill("plenty")
    button(page, "Apply").click()
    expect(page.locator(".notice.error:visible")).to_contain_text("`shop.rebate` is")

    page.get_by_label("Key (customer)").fill("ann")
    page.get_by_label("New value").fill("9007199254740993")
    button(page, "Preview").click()
    expect(page.locator(".preview")).to_contain_text("20 rows gained and 20 rows lost")
    button(page, "Apply").click()
    expect(cells(card(page, "Keys"), "ann").nth(1)).to_have_text("9007199254740993")
    button(page, "Set the default again").click()
    expect(card(page, "Keys")).to_contain_text("No key has its own value")


def test_a_subscription_is_explained_previewed_and_changed(serve: Serve, page: Page) -> None:
    server = shop(serve)
    page.goto(f"{server.url}/#/connections")
    expect(cells(card(page, "Exports"), "shop.Large").nth(1)).to_have_text("connected")
    expect(cells(card(page, "Exports"), "shop.Net").nth(2)).to_contain_text('kind == "large" is false')

    page.get_by_label("Subscription", exact=True).fill('kind = "net"')
    button(page, "Preview").click()
    expect(page.locator(".notice.error:visible")).to_contain_text("bad subscription")
    page.get_by_label("Subscription", exact=True).fill('kind == "net"')
    button(page, "Preview").click()
    expect(cells(page.locator(".preview"), "audit.Seen")).to_have_text(["audit.Seen", "10", "20", "+10 +100%"])
    button(page, "Apply").click()
    expect(cells(card(page, "Exports"), "shop.Net").nth(1)).to_have_text("connected")
    expect(card(page, "History")).to_contain_text('subscription kind == "net"')
    button(page, "Set the old subscription again").click()
    expect(cells(card(page, "Exports"), "shop.Net").nth(1)).to_have_text("not connected")


def test_hostile_text_stays_text(serve: Serve, page: Page) -> None:
    server = shop(serve)
    server.send("Orders", {"amount": 50, HOSTILE: HOSTILE}, {"amount": HOSTILE})
    server.log({"set": {"rebate": HOSTILE}, "key": HOSTILE})
    response = page.goto(server.url)
    assert response and response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    for address, title in [
        ("tail?stream=shop.Large", "Newest rows"),
        ("rejected", "Newest rows"),
        ("variables?app=shop&name=rebate", "Keys"),
        ("apps", "Changes to all apps"),
    ]:
        page.goto(f"{server.url}/#/{address}")
        expect(card(page, title)).to_contain_text("<script>document.title='run'</script>")
        expect(page.locator("main img, main script")).to_have_count(0)
        assert page.title() != "run"


def test_the_editor_marks_mistakes_deploys_and_runs_sql(serve: Serve, page: Page) -> None:
    server = serve()
    page.goto(f"{server.url}/#/editor")
    page.get_by_label("Program").fill(SHOP.replace("into Large", "into Larg"))
    expect(page.locator(".marks .error u")).to_have_text("Larg")
    expect(button(page, "Line 9")).to_be_visible()
    page.get_by_label("Program").fill(SHOP)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("shop is deployed at position")).to_be_visible()
    assert server.variable("least")["value"] == 10

    page.get_by_role("link", name="SQL", exact=True).click()
    expect(button(page, "Run")).to_be_visible()
    script = "CREATE TABLE t (n INTEGER);\nINSERT INTO t VALUES (20), (22);\nSELECT SUM({}) AS total FROM t;"
    page.get_by_label("Program").fill(script.format("missing"))
    button(page, "Run").click()
    expect(page.locator(".marks .error u")).to_have_text("missing")
    page.get_by_label("Program").fill(script.format("n"))
    button(page, "Run").click()
    expect(page.locator("td")).to_have_text(["42"])


def test_ten_thousand_pumps_are_searched_paged_and_changed_by_keyboard(serve: Serve, page: Page) -> None:
    server = serve()
    pump = "CREATE PUMP p{0} STARTED OPTIONS (id '{0}') AS INSERT INTO o SELECT STREAM n FROM i WHERE n = $(id AS INT);"
    pumps = "".join(pump.format(number) for number in range(10_000))
    server.log({"sql": "CREATE STREAM i (n INTEGER); CREATE STREAM o (n INTEGER);" + pumps})
    page.goto(server.url)
    page.get_by_role("link", name="10,000 pumps").press("Enter")
    expect(page).to_have_title("Pumps · weir")
    button(page, "Next page").press("Enter")
    expect(page.get_by_text("26–50 of 10,000")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(25)

    page.keyboard.press("/")
    page.keyboard.press("Control+A")
    page.keyboard.type("p9876")
    expect(page.locator("tbody tr")).to_have_count(1)
    button(page, "Stop P9876").press("Enter")
    expect(button(page, "Start P9876")).to_be_focused()
    page.get_by_role("link", name="ID = 9876").press("Enter")
    expect(page.get_by_text("1–25 of 10,000")).to_be_visible()
    page.get_by_label("New value").fill("7")
    for key in ["Tab", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_label("Present value")).to_have_text('"7"')


def test_the_token_is_asked_for(serve: Serve, page: Page) -> None:
    page.goto(serve("--demo", "--token=sesame").url)
    page.get_by_label("Token").fill("barley")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The server did not accept that token.")).to_be_visible()
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    expect(card(page, "Graph")).to_contain_text("Readings")


def test_every_view_of_the_demo_fits_a_narrow_window(serve: Serve, page: Page) -> None:
    server = serve("--demo")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.url)
    for view, ready in [
        ("Apps", ".node"),
        ("Variables", "form"),
        ("Pumps", "td"),
        ("Connections", "td"),
        ("Tail", "td"),
        ("Rejected", "polyline"),
        ("Editor", "textarea"),
    ]:
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(page).to_have_title(f"{view} · weir")
        expect(page.locator(ready).first).to_be_attached()
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, view
    server.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
