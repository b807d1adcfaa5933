"""The main workloads as an SVG bar chart, each scaled to its slowest variant."""

from collections.abc import Iterator

TITLES = {
    "1k": "Call, 1 KB result",
    "100k": "Call, 100 KB result",
    "1m": "Call, 1 MB result",
    "filter-100k": "100 KB, rows and columns filtered (native: unfiltered)",
    "list": "tools/list, 200 tools",
    "mcp-100k": "MCP server, 100 KB result",
}
COLOURS = {"plain": "#c8ccd2", "native": "#6b7280", "fused": "#0b62c4", "paired": "#4b91dd", "split": "#8fbcec"}
WIDTH = 640
BAR_START = 70
LONGEST_BAR = 490
LINE = 18


def generate_svg_lines(cpu: dict[tuple[str, str], float]) -> Iterator[str]:
    yield '<text x="10" y="13">Envoy\'s CPU for each request, in µs. Shorter is better.</text>'
    for workload, title in TITLES.items():
        costs = {variant: cpu[workload, variant] for variant in COLOURS if (workload, variant) in cpu}
        if costs:
            yield from ("", f'<text x="10" y="13" font-weight="bold">{title}</text>')
        for variant, cost in costs.items():
            length = round(LONGEST_BAR * cost / max(costs.values()))
            yield (
                f'<text x="10" y="13">{variant}</text>'
                f'<rect x="{BAR_START}" y="2" width="{length}" height="14" fill="{COLOURS[variant]}"/>'
                f'<text x="{BAR_START + length + 6}" y="13">{cost:,.0f}</text>'
            )


def render_svg(cpu: dict[tuple[str, str], float]) -> str:
    svg_lines = list(generate_svg_lines(cpu))
    rows = (f'<g transform="translate(0 {8 + LINE * n})">{line}</g>' for n, line in enumerate(svg_lines) if line)
    size = f'width="{WIDTH}" height="{16 + LINE * len(svg_lines)}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *rows, "</svg>\n"])
