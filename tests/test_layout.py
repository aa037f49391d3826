"""The rules of the layout that import-linter cannot hold."""

from collections import Counter

from tests.support.paths import ROOT

PACKAGES = ("sellerflow", "blocks", "flows", "deployments")
MAX_MODULES = 15
SPAN_THE_PRODUCT = ("campaign", "docs", "support", "upgrade")


def modules(*folders):
    return [
        file for folder in folders for file in (ROOT / folder).rglob("*.py") if file.name != "__init__.py"
    ]


def test_no_folder_holds_more_than_fifteen_modules():
    sizes = Counter(str(file.parent.relative_to(ROOT)) for file in modules(*PACKAGES, "tests"))
    assert {folder: size for folder, size in sizes.items() if size > MAX_MODULES} == {}


def test_at_most_three_modules_lie_at_the_top_of_sellerflow():
    assert len(list((ROOT / "sellerflow").glob("*.py"))) <= 3


def test_each_folder_of_tests_mirrors_a_package():
    folders = {file.parent.relative_to(ROOT / "tests") for file in modules("tests")}
    mirrors = {each for each in folders if (ROOT / each).is_dir() or (ROOT / "sellerflow" / each).is_dir()}
    others = {str(each) for each in folders - mirrors if each.parts[0] not in SPAN_THE_PRODUCT}
    assert others == {"sources/toy"}
