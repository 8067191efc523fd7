"""The HTML page, used in Chromium."""

import html
import json
import re

import pytest
from catalogue import layout
from harness import call, warpmat

# Searches, follows the first name found, picks an operand, and hovers over each of its cells.
USER = """<script>
  const seen = {errors: []};
  onerror = (message) => seen.errors.push(message);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const type = (id, text) => { $(id).value = text; $(id).dispatchEvent(new Event("input")); };
  type("chip", CHIP);
  type("search", WORDS);
  seen.names = all("#names a").map((link) => link.firstChild.data.trim());
  addEventListener("hashchange", () => {
    all("#tabs button").find((tab) => tab.textContent === OPERAND).click();
    seen.title = $("title").textContent;
    seen.readouts = all("#grid td").map((cell) => {
      cell.dispatchEvent(new MouseEvent("mouseover", {bubbles: true}));
      return $("readout").textContent;
    });
    seen.marked = document.querySelectorAll(".same-lane").length;
    document.title = JSON.stringify(seen);
  });
  document.querySelector("#names a").click();
</script>"""


@pytest.mark.parametrize(
    ("chip", "words", "name", "matrix", "marked"),
    [
        (
            "sm_80",
            "M16N8K16 f32.bf16",
            "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
            "b",
            4,
        ),
        ("gfx942", "llvm.amdgcn.mfma.f32.16x16x4f16", "v_mfma_f32_16x16x4_4b_f16", "d", 16),
        ("gfx1201", "swmmac f32_16x16x32_f16", "v_swmmac_f32_16x16x32_f16", "meta", 16),
    ],
)
def test_search_and_hover(tmp_path, chip, words, name, matrix, marked):
    page = warpmat("generate", "html").stdout
    assert not re.search(r"(src|href)=\"?http", page)
    user = (
        USER.replace("CHIP", repr(chip))
        .replace("WORDS", repr(words))
        .replace("OPERAND", repr(matrix))
    )
    (tmp_path / "page.html").write_text(page.replace("</body>", user + "</body>"))
    dom = call(
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
        "--virtual-time-budget=5000",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
        timeout=120,
    ).stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom)[1]))

    assert seen["errors"] == []
    assert seen["names"][0] == seen["title"] == name
    assert len(seen["names"]) <= 3
    assert seen["marked"] == marked
    assert seen["readouts"] == [
        f"{matrix}[{row}][{col}]: lane {lane}, register {register}, bits {low}-{high}"
        for _, row, col, lane, register, low, high in layout(name, matrix, "-t", chip)
    ]
