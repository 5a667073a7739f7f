"""Greedy replies of SmolLM2-135M-Instruct (BF16 weights) against transformers' in float32."""

import json

import pytest

LENGTH = 32
# Keys and values are stored in 16 bits, which moves a logit by less than this.
NEAR_TIE = 0.02
PROMPTS = [
    "Why is the sea salty?",
    "Write a haiku about autumn rain.",
    "What is 17 times 23? Show your work.",
    "Write a Python function that reverses a linked list.",
    "Translate into French: The library closes at nine.",
    "List five mammals that live in the Arctic.",
    "Explain photosynthesis to a child.",
    "Who wrote Pride and Prejudice, and when?",
    "Give me a recipe for pancakes.",
    "Summarise: The meeting moved to Tuesday because the room was being painted.",
    "¿Cuál es el río más largo de América?",
    "東京はどこの国にありますか?",
    "What do these mean? 🌊🐙🚢",
    'Turn this into YAML: {"name": "kelp", "depth": [2, 30]}',
    "Fix the bug:\n\nfor (int i = 0; i <= n; i++)\n\tsum += a[i];",
    "Tell me a story about a lighthouse keeper.",
    "How do a virus and a bacterium differ?",
    "Write a polite email that declines an invitation.",
    "  continue: 2, 3, 5, 7, 11,  ",
    "Write an SQL query that counts the orders of each customer.",
]


def test_greedy_replies_equal_transformers(benthic, smollm):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm)
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32)
    script = "\n/clear\n".join(prompt for prompt in PROMPTS if "\n" not in prompt)
    flags = ("run", smollm, "--temp", 0, "-n", LENGTH, "-c", 512, "--json")
    piped = map(json.loads, benthic(*flags, "-i", input=script).stdout.splitlines())

    equal, compared = 0, 0
    for prompt in PROMPTS:
        ours = json.loads(benthic(*flags, "-p", prompt).stdout) if "\n" in prompt else next(piped)
        messages = [{"role": "user", "content": prompt}]
        start = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
        assert ours["prompt_ids"] == start
        chosen = ours["ids"] + ([tokenizer.eos_token_id] if ours["finish"] == "stop_token" else [])
        assert len(chosen) == LENGTH or ours["finish"] == "stop_token"
        # If each of our tokens is the reference's best after the ones before it, the greedy replies are equal.
        # Scoring them in one pass also checks the tokens that follow a near-tie.
        with torch.no_grad():
            logits = model(torch.tensor([start + chosen[:-1]])).logits[0, len(start) - 1 :]
        shortfall = logits.max(dim=1).values - logits[range(len(chosen)), chosen]
        assert shortfall.max() < NEAR_TIE, f"{prompt!r}: token {shortfall.argmax()} is {shortfall.max()} below the best"
        equal += bool(shortfall.max() == 0)
        compared += len(chosen)
    print(f"{equal} of {len(PROMPTS)} replies are equal, over {compared} tokens; the others have near-ties")
