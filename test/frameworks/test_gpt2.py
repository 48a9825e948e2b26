import generate_text
import pytest

NAME = "openai-community/gpt2"


def test_gives_the_tokens_of_transformers_at_f32():
    model = generate_text.Model(NAME, "systolic", "f32", context=32)
    prompt = model.tokenizer.encode("The key to making a fast computer is").ids
    assert list(model.generate(prompt, 20)) == generate_text.transformers_tokens(NAME, prompt, 20)
    assert len(model.step.compilations) == 2

    one, eight = model.sweep([1, 8])
    assert one["seconds"] == pytest.approx(model.step.last_run.seconds)
    assert eight["samples_per_second"] > 4 * one["samples_per_second"]
