"""A pretrained model's true pass rate on each of a few thousand arithmetic prompts."""

import copy
import itertools

from benchmarks._study import Study
from curriculum_gym.language import model_folder

MODEL, FILE = "HuggingFaceTB/SmolLM2-135M-Instruct", "pass_rates.csv"
SOLVED = "7 + 5 = 12\n13 * 3 = 39\n20 - 4 - 30 = -14\n"
# Each Reasoning Gym task, and its most terms. Each gives 1,000 prompts.
TASKS = {"chain_sum": 3, "products": 2, "basic_arithmetic": 3}


def problems() -> dict[str, str]:
    """Distinct prompts, and their answers."""
    import reasoning_gym

    found: dict[str, str] = {}
    for number, (name, terms) in enumerate(TASKS.items(), start=1):
        sizes = {"min_terms": 2, "max_terms": terms, "min_digits": 1, "max_digits": 2}
        for row in reasoning_gym.create_dataset(name, size=10**6, seed=0, **sizes):
            found[f"{row['metadata']['expression']} ="] = row["answer"]
            if len(found) == 1000 * number:
                break
    return found


def measure(study: Study) -> None:
    """Record the chance that a sample at temperature 1 is the answer and then a new line.

    That is the product of those tokens' probabilities, so one forward pass gives it exactly.
    """
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = model_folder(MODEL)
    encode = AutoTokenizer.from_pretrained(folder).encode
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    rows = [(text, encode(text), encode(f" {answer}\n")) for text, answer in problems().items()]

    def shape(row: tuple[str, list[int], list[int]]) -> tuple[int, int]:
        return len(row[1]), len(row[2])

    with torch.no_grad():
        examples = model(torch.tensor([encode(SOLVED)])).past_key_values
        for (_, length), alike in itertools.groupby(sorted(rows, key=shape), shape):
            while batch := list(itertools.islice(alike, 64)):
                cache = copy.deepcopy(examples)
                cache.batch_repeat_interleave(len(batch))
                tokens = torch.tensor([prompt + answer for _, prompt, answer in batch])
                logits = model(tokens[:, :-1], past_key_values=cache, logits_to_keep=length).logits
                chances = logits.softmax(-1).gather(-1, tokens[:, -length:, None]).prod(1)
                for (text, _, _), chance in zip(batch, chances.flatten().tolist(), strict=True):
                    study.record({"prompt": text, "pass_rate": f"{chance:.3g}"}, FILE)
