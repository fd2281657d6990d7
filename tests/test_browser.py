"""The HTML report in Chromium, on a desktop and on a phone."""

import re
from contextlib import contextmanager

import pytest
from example_run import HOSTILE
from playwright.sync_api import expect, sync_playwright
from product import query

from flowfit.reports import html
from flowfit.reports.content import Browsing, Column, Document, Table

PATIENCE_MS = 30_000
PHONE = {"is_mobile": True, "has_touch": True}


@pytest.fixture
def opened(program, results):
    """Opens a report offline, and fails if it then gave an error or made a request."""

    @contextmanager
    def page_of(width, file=results / "report.html", **device):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=program("chromium"))
            size = {"width": width, "height": 800}
            page = browser.new_context(offline=True, viewport=size, **device).new_page()
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            problems, requests = [], []
            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(file.as_uri())
            yield page
            browser.close()
        assert problems == []
        assert [each for each in requests if not each.startswith("data:")] == [file.as_uri()]

    return page_of


def until(plot, condition, *values):
    plot.page.wait_for_function(
        f"([plot, a, b]) => {condition}", arg=[plot.element_handle(), *values]
    )


def span(plot, axis):
    low, high = plot.evaluate(f"plot => plot.layout.{axis}.range")
    return high - low


def assert_it_fits(figure, width):
    """The page and the plot fill the window and no more, and no legend lies on a panel."""
    plot = figure.locator(".plot")
    until(plot, "Math.abs(plot.layout.width - Math.min(a, 960) + 32) < 1", width)
    assert figure.page.evaluate("document.documentElement.scrollWidth") == width
    panels = [each.bounding_box() for each in figure.locator(".nsewdrag").all()]
    entries = [each.bounding_box() for each in figure.locator(".legend button").all()]
    assert len(entries) > 5
    for box in entries:
        assert box["x"] + box["width"] <= width
        top, bottom = box["y"] + 1, box["y"] + box["height"] - 1
        assert all(bottom <= each["y"] or top >= each["y"] + each["height"] for each in panels)


@pytest.mark.parametrize(("width", "resized", "device"), [(1280, 360, {}), (390, 700, PHONE)])
def test_the_summary_leads_to_a_frame_which_stays_shown_after_a_resize(
    opened, results, width, resized, device
):
    with opened(width, **device) as page:
        expect(page.locator(".leads li").first).to_be_in_viewport()
        lead = page.locator(".leads li", has_text="Packet loss took")
        rank = lead.get_by_role("link").inner_text().split()[-1]
        flow = query(results, "from time_lost join flows using (flow_id) order by lost_s desc")[
            int(rank) - 1
        ]
        expect(lead).to_contain_text(f":{flow['src_port']} ")
        lead.get_by_role("link").click()
        expect(page.locator(f"#flow-{rank}")).to_be_in_viewport()

        button = page.locator(f"p[data-chart=flow-{rank}] button").first
        frame = int(button.inner_text().split()[-1])
        (event,) = query(
            results,
            f"from events_of({flow['flow_id']}) where frame = {frame} and kind = 'retransmission'",
        )
        button.click()
        figure = page.locator(f"#figure-flow-{rank}")
        plot, label = figure.locator(".plot"), figure.locator(".annotation-text")
        expect(label).to_have_text(f"frame {frame}")
        expect(label).to_be_in_viewport()
        until(
            plot,
            "Math.abs(plot.layout.xaxis.range.reduce((x, y) => x + y) / 2 - a) < 1e-5",
            event["time_s"],
        )
        assert_it_fits(figure, width)

        page.set_viewport_size({"width": resized, "height": 800})
        assert_it_fits(figure, resized)
        expect(label).to_have_text(f"frame {frame}")
        area = figure.locator(".nsewdrag").first
        area.scroll_into_view_if_needed()
        middle = area.bounding_box()["x"] + area.bounding_box()["width"] / 2
        boxes = filter(None, (each.bounding_box() for each in figure.locator(".xy .point").all()))
        point = min(boxes, key=lambda box: abs(box["x"] + box["width"] / 2 - middle))
        # Beside the marker, where the lines of the data and the ACKs are nearer.
        place = (point["x"] + point["width"] / 2 + 3, point["y"] + point["height"] / 2 - 4)
        (page.touchscreen.tap if device else page.mouse.move)(*place)
        expect(figure.locator(".hovertext")).to_contain_text(
            re.compile(rf"retransmission.*frame {frame}")
        )


def test_a_swipe_over_a_plot_scrolls_the_page_and_a_wide_table_keeps_its_first_column(opened):
    with opened(390, **PHONE) as page:
        figure = page.locator("#figure-flow-1")
        figure.evaluate("figure => figure.scrollIntoView()")
        expect(figure.locator(".nsewdrag").first).to_be_in_viewport()
        plot, before = figure.locator(".plot"), page.evaluate("scrollY")
        seconds, session = span(plot, "xaxis"), page.context.new_cdp_session(page)
        for kind, y in [("Start", 300), *(("Move", y) for y in range(280, 99, -20)), ("End", None)]:
            points = [{"x": 200 + y // 10, "y": y}] if y else []
            session.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )
        page.wait_for_function("before => scrollY > before + 100", arg=before)
        assert span(plot, "xaxis") == seconds
        figure.get_by_role("button", name="Zoom in").click()
        until(plot, "plot.layout.xaxis.range.reduce((x, y) => y - x) < a", 0.51 * seconds)

        table = page.locator("[data-chart=flow-1] .scroll")
        table.evaluate("box => { box.scrollIntoView(); box.scrollTo(1e5, 1e5) }")
        assert min(table.evaluate("box => [box.scrollLeft, box.scrollTop]")) > 0
        expect(table.locator("th").first).to_be_in_viewport(ratio=0.9)
        expect(table.locator("tbody tr").last.locator("td").first).to_be_in_viewport(ratio=0.9)


def test_the_table_of_flows_sorts_filters_and_opens_and_a_drag_zooms(opened, results):
    known = query(results, "from diagnoses order by goodput_bps")
    with opened(1280) as page:
        expect(page.locator("h1")).to_have_text("=1+1 <b>*Mine*")
        table = page.locator(".opens")
        rows = table.locator("tbody tr:not(.details):visible")
        for row in rows.all():
            row.locator("td").last.click()
        details = table.locator(".details:visible")
        expect(details).to_have_count(len(known))
        for order in (known, known[::-1]):
            table.get_by_role("button", name="Goodput").click()
            names = [re.escape(flow["capture"].rpartition("/")[2]) for flow in order]
            expect(rows).to_contain_text([re.compile(name) for name in names])
            ports = [flow["sender"].rpartition(":")[2] for flow in order]
            expect(details).to_contain_text([f"tcp.port == {port}" for port in ports])
        table.get_by_role("searchbox").fill("BOTTLENECK <img")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text(HOSTILE)
        expect(details).to_contain_text(re.compile(r"Root cause: a full link.*A full link.*\d+%"))

        rank = rows.get_by_role("link").first.inner_text().strip()
        rows.get_by_role("link").first.click()
        expect(page.locator(f"#flow-{rank}")).to_be_in_viewport()
        plot = page.locator(f"#figure-flow-{rank} .plot")
        page.locator(f"#figure-flow-{rank}").evaluate("figure => figure.scrollIntoView()")
        until(plot, "plot.layout?.width")
        box = plot.locator(".nsewdrag").first.bounding_box()
        seconds, offsets, middle = (
            span(plot, "xaxis"),
            span(plot, "yaxis"),
            box["y"] + box["height"] / 2,
        )
        page.mouse.move(box["x"] + 0.4 * box["width"], middle)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.6 * box["width"], middle, steps=3)
        page.mouse.up()
        until(plot, "plot.layout.yaxis.range.reduce((x, y) => y - x) < a", offsets / 2)
        assert span(plot, "xaxis") == pytest.approx(seconds / 5, rel=0.05)

        event = page.locator(f"[data-chart=flow-{rank}] tbody tr", has_text="fast recovery").last
        event.get_by_role("button").click()
        frame = event.get_by_role("button").inner_text().strip()
        expect(plot.locator(".annotation-text")).to_have_text(f"frame {frame}: fast recovery")


def test_claims_are_filtered_by_verdict_and_the_theme_follows_the_system(opened, tmp_path):
    verdicts = ["holds", "fails", "depends", "holds"]
    browsing = Browsing("claims", 4, 4, keys=[], verdicts=verdicts)
    table = Table(
        "Claims", [Column("Claim"), Column("Verdict")], [("A claim", v) for v in verdicts], browsing
    )
    file = tmp_path / "claims.html"
    file.write_text(html.page(Document("Claims", "", [table, table]).as_json(), lambda _: b""))

    def background(element):
        return element.evaluate("element => getComputedStyle(element).backgroundColor")

    with opened(1280, file, color_scheme="dark") as page:
        rows, body = page.locator("tbody tr:visible"), page.locator("body")
        assert background(rows.nth(0)) == background(body) != background(rows.nth(1))
        page.get_by_role("button", name="fails 1").first.click()
        expect(rows).to_contain_text(["fails", "fails"])
        expect(rows).to_have_count(2)
        assert background(body) == "rgb(26, 26, 26)"
        page.get_by_role("button", name="light and dark").click()
        assert background(body) == "rgb(255, 255, 255)"
