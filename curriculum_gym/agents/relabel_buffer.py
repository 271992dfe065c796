"""Stored models and buffers name `RelabelBuffer` by this path, and SB3's ``load`` imports it."""

from curriculum_gym.agents.replay.relabel_buffer import RelabelBuffer

__all__ = ["RelabelBuffer"]
