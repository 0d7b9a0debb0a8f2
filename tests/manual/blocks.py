"""Generated blocks in a Markdown page that is otherwise written by hand."""


def with_block(page_text: str, name: str, content: str) -> str:
    """The page with `content` in place of what lies between the two markers of the block.

    The markers are `<!-- begin NAME -->` and `<!-- end NAME -->`. They stay in the page.
    """
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = page_text.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise ValueError(f"the page has no block {name!r}: add {begin} and, after it, {end}")
    return f"{before}{begin}\n\n{content.strip()}\n\n{end}{after}"
