import re

from tests.manual.commands import PAGE, commands, up_to_date

ROOT = PAGE.parents[2]


def test_the_page_is_up_to_date():
    page = PAGE.read_text()
    assert page == up_to_date(page), "Run: python -m tests.manual.commands"


def test_every_option_is_on_the_page():
    on_the_page = set(re.findall(r"--[a-z-]+", PAGE.read_text()))
    for name, command in commands():
        for each in command.params:
            if each.param_type_name == "option":
                assert on_the_page & {*each.opts, *each.secondary_opts}, (name, each.name)


def test_every_variable_that_the_source_names_is_on_the_page():
    folders = ("pipelines", "schemas", "services")
    source = "".join(path.read_text() for name in folders for path in (ROOT / name).rglob("*.py"))
    variable = re.compile(r"VARISOURCE_[A-Z_]*[A-Z]\b")
    assert set(variable.findall(source)) <= set(variable.findall(PAGE.read_text()))
