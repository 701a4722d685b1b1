import re
from pathlib import Path


def test_the_examples_of_the_guide_that_need_no_model_run():
    guide = (Path(__file__).parents[3] / "docs/python.md").read_text()
    examples = [code for code in re.findall(r"```python\n(.*?)```", guide, re.DOTALL) if "assert" in code]
    assert len(examples) == 3
    for code in examples:
        exec(code, {})
