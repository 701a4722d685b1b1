import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["python.md", "python-client.md"])
def test_the_examples_that_need_no_model_run(page):
    text = (Path(__file__).parents[3] / "docs" / page).read_text()
    examples = [code for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL) if "assert" in code]
    assert len(examples) == 2
    for code in examples:
        exec(code, {})
