"""Every chat template in the trl package, against transformers' own renderer."""

import types

import pytest
from template_cases import CONTEXTS, NOW, compare, trl_templates


def test_every_real_template_renders_as_in_transformers(tool, monkeypatch):
    renderer = pytest.importorskip("transformers.utils.chat_template_utils")
    monkeypatch.setattr(renderer, "datetime", types.SimpleNamespace(now=lambda: NOW))

    def render(source, context):
        settings = {name: value for name, value in context.items() if name != "messages"}
        texts, _ = renderer.render_jinja_template([context["messages"]], chat_template=source, **settings)
        return texts[0]

    jobs = [(name, source, CONTEXTS) for name, source in trl_templates()]
    differences, rendered = compare(tool("render_template"), jobs, render)
    print(f"{len(jobs)} templates: {rendered} of {len(jobs) * len(CONTEXTS)} cases render, {len(differences)} differ")
    assert not differences, "\n".join(differences[:5])
    assert rendered > len(jobs) * len(CONTEXTS) / 2
