"""TRL's ``GRPOTrainer``, with `StabilizedPPO`'s guards against entropy collapse on tokens."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from curriculum_gym.agents.ppo import clipped_objective, curiosity_bonus
from curriculum_gym.agents.ppo.stabilizers import Stabilizers
from curriculum_gym.errors import CurriculumError
from curriculum_gym.language.extra import require

require("StabilizedGRPOTrainer", "trl")

from trl import GRPOTrainer  # noqa: E402
from trl.trainer.utils import nanstd  # noqa: E402

_CLIPPED_LOSSES = ("dapo", "grpo", "bnpo", "dr_grpo")


class StabilizedGRPOTrainer(Stabilizers, GRPOTrainer):
    """TRL's ``GRPOTrainer``, plus options that are all off by default. With all off, it is TRL's.

    Takes every argument of ``GRPOTrainer``, and these. docs/stability.md gives the equations.

    Args:
        clip_cov: The fraction of each batch's tokens whose gradient Clip-Cov drops.
        clip_cov_bounds: The covariances that Clip-Cov draws from.
        kl_cov: The fraction of each batch's tokens that KL-Cov penalises. It replaces clipping.
        kl_cov_coef: The weight of that penalty.
        gppo: GPPO's (β₁, β₂), or True for the paper's (0.5, 1).
        actor_curiosity: The weight ω of the perplexity bonus on each completion's reward.
        curiosity_until: The optimiser step after which that weight is 0. None keeps it.
    """

    epsilon_low: float
    epsilon_high: float

    def __init__(
        self,
        *args: Any,
        clip_cov: float = 0.0,
        clip_cov_bounds: Sequence[float] = (1.0, 5.0),
        kl_cov: float = 0.0,
        kl_cov_coef: float = 1.0,
        gppo: bool | Sequence[float] = False,
        actor_curiosity: float = 0.0,
        curiosity_until: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._set_stabilizers(
            clip_cov, clip_cov_bounds, kl_cov, kl_cov_coef, gppo, actor_curiosity, curiosity_until
        )
        self._check_stabilizers()
        self._batch_in_loss: dict[str, Any] | None = None
        super().__init__(*args, **kwargs)
        self._check_config(self.args)

    def _check_config(self, config: Any) -> None:
        is_clipped = config.loss_type in _CLIPPED_LOSSES
        if (self.clip_cov or self.kl_cov or self.gppo) and not (
            is_clipped and config.importance_sampling_level == "token"
        ):
            raise CurriculumError(
                "clip_cov, kl_cov and gppo change the clipped loss of each token. Set "
                f"importance_sampling_level='token', and a loss_type among {_CLIPPED_LOSSES}."
            )
        steps_on_a_batch = config.steps_per_generation * config.num_iterations
        if (
            self.kl_cov or self.gppo
        ) and config.gradient_accumulation_steps % steps_on_a_batch == 0:
            raise CurriculumError(
                "kl_cov and gppo act once the policy has moved from the one that wrote a batch, "
                "and with these settings it never has. Set num_iterations=2 or more."
            )
        if (self.clip_cov or self.kl_cov) and config.per_device_train_batch_size < 2:
            raise CurriculumError(
                "clip_cov and kl_cov compare advantages within a device's batch, and one "
                "completion has only one. Raise per_device_train_batch_size."
            )
        if self.actor_curiosity and config.multi_objective_aggregation != "sum_then_normalize":
            raise CurriculumError(
                "actor_curiosity adds to the sum of the rewards. Set "
                "multi_objective_aggregation='sum_then_normalize'."
            )

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Tensor:
        """TRL's loss, on advantages for each token that give the stabilised objective's gradient.

        So TRL's masks, KL term, entropy bonus and ways of averaging all apply, and none is copied.
        """
        if not (self.model.training and (self.clip_cov or self.kl_cov or self.gppo)):
            return super()._compute_loss(model, inputs)
        self._clip_range: tuple[float, float] = self.epsilon_low, self.epsilon_high
        self._batch_in_loss = batch = dict(inputs)  # TRL uses ``inputs`` again.
        if self.kl_cov or self.gppo:
            self.epsilon_low = self.epsilon_high = math.inf
        try:
            loss = super()._compute_loss(model, batch)
        finally:
            self.epsilon_low, self.epsilon_high = self._clip_range
            self._batch_in_loss = None
        if batch["advantages"] is inputs["advantages"]:
            raise CurriculumError("This TRL computes its loss another way. Install trl==1.20.0.")
        return loss

    def _get_per_token_logps_and_entropies(self, *args: Any, **kwargs: Any) -> Any:
        # TRL's loss calls this before it reads the advantages, which spares a second forward pass.
        result = super()._get_per_token_logps_and_entropies(*args, **kwargs)
        if (batch := self._batch_in_loss) is not None:
            batch["advantages"] = self._token_advantages(result[0].detach().float(), batch)
        return result

    def _token_advantages(self, all_log_probs: Tensor, batch: dict[str, Any]) -> Tensor:
        """A′ ``[B, T]`` such that δA′, TRL's gradient for log π, is the stabilised objective's."""
        trained = _loss_mask(batch).bool()
        result = batch["advantages"].reshape(len(trained), -1).expand(trained.shape).clone()
        advantages, log_probs = result[trained], all_log_probs[trained].requires_grad_()
        old = batch.get("old_per_token_logps", all_log_probs)[trained].float()
        changed = trained.new_zeros(1)
        if len(advantages):
            seed = self.args.seed, self.accelerator.process_index, self._step
            log_ratio = log_probs - old
            objective = self._stabilized_objective(
                log_probs, old, log_ratio, advantages, self._clip_range, np.random.default_rng(seed)
            )
            stock = clipped_objective(log_ratio.exp(), advantages, self._clip_range)
            (slopes,) = torch.autograd.grad(objective.sum(), log_probs, retain_graph=True)
            changed = ~slopes.isclose(torch.autograd.grad(stock.sum(), log_probs)[0])
            needed = slopes / log_ratio.detach().exp().clamp(min=1e-30)
            # Where TRL still clips, its own advantage keeps its logs of clipping true.
            result[trained] = (
                needed if self.kl_cov or self.gppo else needed.where(changed, advantages)
            )
        self._record("changed_tokens", changed.float().mean())
        return result

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> Tensor:
        self._rewards: Tensor = super()._calculate_rewards(*args, **kwargs)
        return self._rewards

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch = super()._generate_and_score_completions(inputs)
        is_curious = self.actor_curiosity and self._is_curious(self.state.global_step + 1)
        if not (is_curious and self.model.training):
            return batch
        # Rewards are those of all processes. A completion that no function scored has NaN.
        rewards = (self._rewards * self.reward_weights.to(self._rewards.device)).nansum(1)
        rewards[self._rewards.isnan().all(1)] = torch.nan
        surprise = self.accelerator.gather(self._surprise(batch))
        bonus = curiosity_bonus(rewards.cpu().numpy(), surprise.cpu().numpy(), self.actor_curiosity)
        self._record("actor_bonus", torch.as_tensor(bonus).to(rewards).nanmean())
        groups = (rewards + torch.as_tensor(bonus).to(rewards)).view(-1, self.num_generations)
        advantages = groups - groups.nanmean(1, keepdim=True)
        if self.scale_rewards != "none":
            spread = nanstd(groups, 1, True) if self.scale_rewards == "group" else nanstd(groups)
            advantages = advantages / (spread + 1e-4)
        by_process = advantages.nan_to_num(0.0).view(-1, len(batch["advantages"]))
        return batch | {"advantages": by_process[self.accelerator.process_index]}

    @torch.no_grad()
    def _surprise(self, batch: dict[str, Any]) -> Tensor:
        """Each completion's −mean log π, the logarithm of its perplexity."""
        log_probs = batch.get("old_per_token_logps")
        if log_probs is None:
            forward = super()._get_per_token_logps_and_entropies
            log_probs, _, _ = forward(
                self.model,
                torch.cat([batch["prompt_ids"], batch["completion_ids"]], 1),
                torch.cat([batch["prompt_mask"], batch["completion_mask"]], 1),
                batch["completion_ids"].size(1),
                batch_size=self.args.per_device_train_batch_size,
                **{
                    key: batch[key] for key in inspect.signature(forward).parameters if key in batch
                },
            )
        mask = _loss_mask(batch)
        return -(log_probs.float() * mask).sum(1) / mask.sum(1).clamp(min=1)

    def _record(self, name: str, value: Tensor) -> None:
        mean = self.accelerator.reduce(value, "mean").item()
        self._metrics["train"][f"stabilizers/{name}"].append(mean)


def _loss_mask(batch: dict[str, Any]) -> Tensor:
    """1 for the tokens that the model chose: no padding, and no words of a tool or a user."""
    return batch["completion_mask"] * batch.get("tool_mask", 1)
