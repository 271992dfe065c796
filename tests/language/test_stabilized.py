"""`StabilizedGRPOTrainer`, against TRL and against autograd on the papers' formulas."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from trl import GRPOTrainer

import curriculum_gym as cg
from curriculum_gym.language import StabilizedGRPOTrainer, ladder

ROWS = [ladder.make({"length": 3}, np.random.default_rng(seed)) for seed in range(8)]
LOW, HIGH = 0.2, 0.28


def uneven(completion_ids, **_):
    return [float(sum(ids) % 5) - 1 for ids in completion_ids]


@pytest.fixture
def build(tiny_model, tmp_path):
    def build(kind=StabilizedGRPOTrainer, reward=uneven, config=(), **options):
        settings = {"max_steps": 4, "per_device_train_batch_size": 8, "num_generations": 4}
        settings |= {"max_completion_length": 4, "beta": 0.0, "num_iterations": 2}
        settings |= {"epsilon": LOW, "epsilon_high": HIGH, "logging_steps": 1, **dict(config)}
        arguments = ladder.config(tmp_path, **settings), Dataset.from_list(ROWS)
        return kind(tiny_model, reward, *arguments, **options)

    return build


def flat(tensors):
    return torch.cat([one.flatten() for one in tensors])


def test_with_all_off_its_losses_gradients_logs_and_weights_are_trls(build):
    def trained(kind):
        trainer = build(kind, config={"beta": 0.04, "learning_rate": 0.02})
        trainer.train()
        logs = [
            {k: v for k, v in row.items() if "time" not in k} for row in trainer.state.log_history
        ]
        return logs[:4], flat(trainer.model.parameters())

    (logs, weights), (our_logs, our_weights) = trained(GRPOTrainer), trained(StabilizedGRPOTrainer)
    assert logs[1]["grad_norm"] > 0 and logs[1]["clip_ratio/region_mean"] > 0
    assert our_logs == logs and torch.equal(our_weights, weights)


def log_probs_of(trainer, batch):
    """From the plain logits, with none of TRL's code."""
    ids = torch.cat([batch["prompt_ids"], batch["completion_ids"]], 1)
    logits = trainer.model(ids).logits[:, batch["prompt_ids"].size(1) - 1 : -1]
    return logits.log_softmax(-1).gather(2, batch["completion_ids"][..., None])[..., 0]


def off_policy_batch(trainer):
    """Completions with padding, a user's tokens, and ratios on all sides of the clip range."""
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    batch = trainer._generate_and_score_completions(
        [dict(row) for row in ROWS[:2] for _ in range(4)]
    )
    batch["old_per_token_logps"] += 0.4 * torch.randn_like(batch["old_per_token_logps"])
    batch["completion_mask"][0, 2:] = 0
    batch["tool_mask"] = torch.ones_like(batch["completion_mask"])
    batch["tool_mask"][1, 1] = 0
    batch["num_items_in_batch"] = (batch["completion_mask"] * batch["tool_mask"]).sum()
    return batch


def covariances(log_probs, advantages):
    return ((log_probs - log_probs.mean()) * (advantages - advantages.mean())).detach()


def gppo(log_probs, old, advantages):
    ratio = (log_probs - old).exp()
    below = 0.5 * (1 - LOW) * ratio / ratio.detach() * advantages
    above = (1 + HIGH) * ratio / ratio.detach() * advantages
    inside = above.where((ratio > 1 + HIGH) & (advantages > 0), ratio * advantages)
    return below.where((ratio < 1 - LOW) & (advantages < 0), inside)


def kl_cov(log_probs, old, advantages):
    terms = covariances(log_probs, advantages)
    is_top = terms >= terms.sort(descending=True).values[len(terms) // 4 - 1]
    return (log_probs - old).exp() * advantages - 2 * is_top * (log_probs - old).abs()


def clip_cov(log_probs, old, advantages):
    """With a fraction of 1, every token within the bounds is drawn. Clipped ones have no slope."""
    ratio, terms = (log_probs - old).exp(), covariances(log_probs, advantages)
    objective = torch.min(ratio * advantages, ratio.clamp(1 - LOW, 1 + HIGH) * advantages)
    return objective * ~((terms > 0.02) & (terms < 5))


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({"gppo": True}, gppo),
        ({"kl_cov": 0.25, "kl_cov_coef": 2}, kl_cov),
        ({"clip_cov": 1, "clip_cov_bounds": (0.02, 5)}, clip_cov),
    ],
)
def test_the_gradient_is_that_of_the_papers_formula_with_trls_kl_term(build, options, formula):
    trainer = build(config={"beta": 0.1, "use_bias_correction_kl": False}, **options)
    batch, weights = off_policy_batch(trainer), list(trainer.model.parameters())
    batch["ref_per_token_logps"] -= 0.3
    ours = flat(torch.autograd.grad(trainer.compute_loss(trainer.model, batch), weights))

    mask = (batch["completion_mask"] * batch["tool_mask"]).bool()
    log_probs, old = log_probs_of(trainer, batch)[mask], batch["old_per_token_logps"][mask]
    advantages = batch["advantages"][:, None].expand(mask.shape)[mask]
    gap = batch["ref_per_token_logps"][mask] - log_probs
    loss = (0.1 * (gap.exp() - gap - 1) - formula(log_probs, old, advantages)).mean()
    torch.testing.assert_close(ours, flat(torch.autograd.grad(loss, weights)), atol=1e-5, rtol=1e-3)
    assert trainer._metrics["train"]["stabilizers/changed_tokens"][0] > 0.1
    assert (trainer.epsilon_low, trainer.epsilon_high) == (LOW, HIGH)


def test_clip_cov_drops_its_fraction_and_leaves_the_logs_of_clipping(build):
    trainer = build(clip_cov=0.1, clip_cov_bounds=(-9, 9))
    batch, logs = off_policy_batch(trainer), trainer._metrics["train"]
    trainer.compute_loss(trainer.model, batch)
    GRPOTrainer._compute_loss(trainer, trainer.model, batch)
    tokens = batch["num_items_in_batch"].item()
    assert logs["stabilizers/changed_tokens"] == pytest.approx([(tokens // 10) / tokens])
    assert logs["clip_ratio/region_mean"][0] == logs["clip_ratio/region_mean"][1] > 0


@pytest.mark.parametrize(("scale", "iterations"), [("group", 1), ("batch", 2), ("none", 1)])
def test_curiosity_joins_the_reward_before_the_group_is_compared(build, scale, iterations):
    rewards = np.array([30, 30, 0, -1.5, 12, np.nan, 3, 0])  # 3 and -1.5 meet the cap

    def reward(**_):
        return [None if np.isnan(one) else one / 2 for one in rewards]

    config = {"scale_rewards": scale, "num_iterations": iterations, "reward_weights": [2.0]}
    trainer = build(reward=reward, config=config, actor_curiosity=0.5, curiosity_until=3)
    rows = [dict(row) for row in ROWS[:2] for _ in range(4)]

    def expected(totals):
        groups = totals.reshape(2, 4)
        spreads = {
            "group": np.nanstd(groups, 1, ddof=1)[:, None],
            "batch": np.nanstd(groups, ddof=1),
        }
        centred = groups - np.nanmean(groups, 1, keepdims=True)
        return np.nan_to_num(centred / (spreads[scale] + 1e-4 if scale in spreads else 1)).ravel()

    trainer.model.train()
    batch = trainer._generate_and_score_completions(rows)
    mask = batch["completion_mask"]
    surprise = (-(log_probs_of(trainer, batch) * mask).sum(1) / mask.sum(1)).detach().numpy()
    totals = rewards + 0.5 * np.minimum(abs(rewards) / 3, surprise)
    assert batch["advantages"].numpy() == pytest.approx(expected(totals), abs=1e-4)
    assert trainer._metrics["train"]["reward"] == pytest.approx([np.nanmean(rewards)])
    trainer.state.global_step = 3
    after = trainer._generate_and_score_completions(rows)["advantages"]
    assert after.numpy() == pytest.approx(expected(rewards), abs=1e-4)


def test_the_options_train_together_over_accumulated_batches(build):
    config = {"gradient_accumulation_steps": 2, "max_steps": 2, "learning_rate": 0.02}
    trainer = build(config=config, gppo=True, clip_cov=0.1, actor_curiosity=1)
    trainer.train()
    first, second = trainer.state.log_history[:2]
    assert first["stabilizers/actor_bonus"] > 0 and second["stabilizers/changed_tokens"] > 0


@pytest.mark.parametrize(
    ("options", "config", "cure"),
    [
        ({"gppo": True}, {"num_iterations": 1}, "num_iterations=2"),
        ({"kl_cov": 0.1}, {"num_iterations": 1}, "num_iterations=2"),
        ({"kl_cov": 0.1, "gppo": True}, {}, "one or the other"),
        ({"clip_cov": 0.1}, {"loss_type": "cispo"}, "loss_type among"),
        ({"clip_cov": 0.1}, {"importance_sampling_level": "sequence"}, "level='token'"),
        ({"clip_cov": 0.1}, {"per_device_train_batch_size": 1, "steps_per_generation": 4}, "Raise"),
        ({"actor_curiosity": 1}, {"multi_objective_aggregation": "normalize_then_sum"}, "sum_then"),
    ],
)
def test_an_option_that_could_not_act_is_refused(build, options, config, cure):
    with pytest.raises(cg.CurriculumError, match=cure):
        build(config=config, **options)
