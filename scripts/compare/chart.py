"""The latency rows as a bar chart in SVG."""

from html import escape

from .rows import PEER, ROWS, US, Results, at

COLOURS = {US: "#1769d2", PEER: "#9aa3ad"}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 760, 190, 130, 62, 20, 14
BUDGET_MS = 500
GREY = 'fill="#59636e"'


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def picture(heading: str, caption: str, height: int, marks: list[str]) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"'
            ' font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
            f"<title>{escape(heading)}</title>",
            f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
            text(16, 26, heading, 'font-size="16" font-weight="600"'),
            text(16, 45, caption, GREY),
            *marks,
            "</svg>\n",
        ]
    )


def chart(results: Results, machine: str) -> str | None:
    """Nothing when no row has a latency."""
    rows = {
        ROWS[name].title: bars
        for name, sides in results.items()
        if (bars := {side: ms for side, figures in sides.items() if (ms := at(figures, "latency_ms"))})
    }
    if not rows:
        return None
    scale = (WIDTH - LEFT - RIGHT) / max(BUDGET_MS, *(ms for bars in rows.values() for ms in bars.values()))
    marks, labels, y = [], [], TOP
    for title, bars in rows.items():
        labels.append(text(LEFT - 12, y + len(bars) * BAR / 2 + 4, title, 'text-anchor="end"'))
        for side, ms in bars.items():
            marks.append(
                f'<rect x="{LEFT}" y="{y}" width="{ms * scale:.1f}" height="{BAR - 2}" fill="{COLOURS[side]}"/>'
            )
            # The white outline keeps the budget's line out of the letters.
            style = f'font-weight="{600 if side == US else 400}" stroke="#fff" stroke-width="5" paint-order="stroke"'
            labels.append(text(LEFT + ms * scale + 6, y + 14, f"{side} {ms:,.0f} ms", style))
            y += BAR
        y += GAP
    budget, height = LEFT + BUDGET_MS * scale, y + 22
    marks.append(f'<path d="M{budget:.0f} {TOP - 4}V{y - 6}" stroke="#59636e" stroke-dasharray="3 3"/>')
    marks.append(text(budget, y + 9, f"{BUDGET_MS} ms", f'text-anchor="middle" {GREY}'))
    caption = f"Median over SIP with real speech, on {machine}. Shorter is better."
    return picture("From the caller's last word to the agent's first sound", caption, height, marks + labels)
