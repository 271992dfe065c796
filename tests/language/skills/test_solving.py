import json

import gymnasium as gym
import pytest

import curriculum_gym as cg
from curriculum_gym.language.skills import Call, ChatModel, Recall, Search, SkillLibrary, solve


def keys_right(env, observation):
    return env.right


def test_composition_opens_a_safe_that_the_same_search_alone_cannot(safe):
    env, library, alone = safe(), SkillLibrary(), SkillLibrary()
    [episode] = solve(library, env, Search(keys_right), steps=3000, seed=0)
    [best] = library.retrieve([12, 0], 1)
    assert episode.success and tuple(library.moves(best.name)) == env.unwrapped.CODE
    assert isinstance(best.steps[0], Call) and best.event is None
    assert solve(library, env, Search(keys_right), seed=1)[0].info["steps"] == 12
    [episode] = solve(alone, env, Search(), steps=3000, seed=0)
    assert (episode.success, episode.info["steps"]) == (False, 3000)
    assert [entry.is_lesson for entry in alone] == [True]


def test_a_search_goes_on_from_what_an_earlier_one_stored(safe):
    library, env = SkillLibrary(), safe()
    found = [solve(library, env, Search(keys_right, reuse=2), steps=150, seed=n) for n in range(40)]
    assert not found[0][0].success and found[-1][0].success
    assert not any(skill.retired for skill in library)


def test_success_is_judged_beneath_a_reward_wrapper(safe):
    env = gym.wrappers.TransformReward(safe(2), lambda reward: reward / 10)
    [episode] = solve(SkillLibrary(), env, Search(), steps=300, min_return=1, seed=0)
    assert (episode.success, episode.total_reward) == (True, 1)


def test_what_only_looks_like_a_loop_is_kept(safe):
    library, env = SkillLibrary(), safe(3)
    [episode] = solve(library, env, Search(keys_right), situation=lambda *_: [0], seed=0)
    assert episode.success and list(library.moves(library.retrieve([0])[0].name))[-3:] == [2, 0, 3]


def test_a_teacher_leads_from_short_codes_to_long_ones_through_calls(safe):
    gate = cg.SuccessGate(1.0, window=1)
    teacher, library = cg.Curriculum(cg.Line(digits=(1, 12)), cg.Stages(12), [gate]), SkillLibrary()
    search = Search(keys_right, reuse=2)
    episodes = solve(library, safe(), search, 12, teacher=teacher, steps=6000, seed=0)
    assert [(one.task["digits"], one.success) for one in episodes] == [
        (digits, True) for digits in range(1, 13)
    ]
    borrowed = library.retrieve([12, 0], 1)[0].steps[0].call
    assert library.distance(borrowed, [11, 0]) == 0
    assert all(skill.wins == skill.tries for skill in library)  # None is blamed away from home.


def test_a_task_stays_put_while_the_envs_own_teacher_moves_on(safe):
    env, seen = safe(curriculum=cg.Curriculum(cg.Line(digits=(9, 12)), cg.Constant(100))), set()
    solve(SkillLibrary(), env, Search(lambda env, _: seen.add(env.digits)), steps=200, seed=0)
    assert seen == {9}


def test_a_skill_that_has_stopped_working_is_retired_and_replaced(safe):
    library, env = SkillLibrary(retire_after=1), safe(2)
    solve(library, env, Search(), seed=0)
    env.unwrapped.code = (1, 1)
    assert solve(library, env, Search(), seed=0)[0].success
    assert [(skill.steps, skill.retired) for skill in library] == [((2, 0), True), ((1, 1), False)]


def test_a_part_that_no_longer_reaches_its_event_is_blamed_and_found_again(safe):
    library = SkillLibrary()
    library.add([2, 0], [3], "stale", event=1)
    assert solve(library, safe(2), Search(keys_right), seed=0)[0].success
    assert library["stale"].losing_streak == 1
    assert [skill.steps for skill in library if skill.event == "1"] == [(3,), (2,)]


def test_a_skill_that_solves_another_task_is_credited_and_stored_there_too(safe):
    library = SkillLibrary()
    library.add([5, 0], [2, 0, 3, 1, 1], "five")
    solve(library, safe(3), Search(), seed=0)
    assert library["five"].wins == 2
    assert library.distance("skill-1", [3, 0]) == 0 and library["skill-1"].steps == (Call("five"),)


def test_continuous_moves_replay_exactly_from_the_file(tmp_path):
    env = gym.make("Pendulum-v1", max_episode_steps=5)
    options = {"min_return": -100, "seed": 0}
    [found] = solve(SkillLibrary(tmp_path / "a"), env, Search(), **options)
    [again] = solve(SkillLibrary(tmp_path / "a"), env, Search(), **options)
    assert (again.total_reward, again.info["steps"]) == (found.total_reward, 5)


def test_recall_learns_from_a_delayed_reward(safe):
    library, env, judge = SkillLibrary(), safe(3), Recall(30, explore=0, store=False)
    with pytest.raises(cg.CurriculumError, match="is empty"):
        solve(library, env, judge)
    episodes = solve(library, env, Recall(30, explore=0.5, discount=0.5), 25, seed=0)
    assert len(library) == (stored := sum(one.length for one in episodes))
    assert solve(library, env, judge)[0].length == 3 and len(library) == stored


def test_recall_stores_each_move_with_its_discounted_reward(safe):
    library = SkillLibrary()
    [episode] = solve(library, safe(2), Recall(discount=0.5), seed=0)
    assert episode.success and episode.length > 2
    assert [skill.reward for skill in library] == [0.5**n for n in range(episode.length)][::-1]


def test_mistakes_in_the_setup(safe):
    lake, stages = gym.make("FrozenLake-v1"), cg.Curriculum(cg.Line(digits=(1, 2)), cg.Constant(9))
    odd = gym.make("FrozenLake-v1")
    odd.action_space = gym.spaces.Dict(a=gym.spaces.Discrete(2))
    for env, solver, options, message in [
        (lake, Search, {}, "solver is a Search"),
        ("FrozenLake-v1", Search(), {}, "one Gymnasium env"),
        (lake, Search(), {}, "Give a min_return"),
        (odd, Search(), {}, "Random moves need"),
        (lake, Search(), {"teacher": stages}, "Wrap it in CurriculumWrapper"),
        (safe(curriculum=stages), Search(), {"teacher": stages}, "Give it only to solve"),
        (gym.make("minigrid:MiniGrid-Empty-5x5-v0"), Search(), {}, "Give situation="),
    ]:
        with pytest.raises(cg.CurriculumError, match=message):
            solve(SkillLibrary(), env, solver, **options)


def model(server, *replies, **options):
    server.script = [json.dumps(one) if isinstance(one, dict) else one for one in replies]
    return ChatModel(server.url, "mock", "Open the safe.", **options)


def prompts(server):
    return [request["messages"][1]["content"] for request in server.requests]


def test_a_chat_model_composes_and_learns_from_its_lesson(server, safe):
    library, env = SkillLibrary(), safe(4)
    library.add([2, 0], [2, 0], "two", "Presses two keys.")
    wrong = {"name": "four", "steps": [{"call": "two"}, 3, 0]}
    right = f"```json\n{json.dumps(wrong | {'steps': [{'call': 'two'}, 3, 1]})}\n```"
    chat = model(server, wrong, right, describe=lambda env, _: f"{env.right} keys are right")
    assert [one.success for one in solve(library, env, chat, 2, seed=0)] == [True, True]
    first, second = prompts(server)  # The second task needed no request.
    assert "Open the safe." in (system := server.requests[0]["messages"][0]["content"])
    assert "Discrete(4)" in system
    assert '"two" "Presses two keys."' in first and "Lessons" not in first
    assert 'It ended in: 0 keys are right", after [{"call": "two"}, 3, 0]' in second
    assert library["four"].steps == (Call("two"), 3, 1) and library["four"].wins == 2


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        ("import os; os.remove('x')", "no JSON object"),
        ('{"name": "x", "about": "\\ud800", "steps": [2]}', "no JSON object"),
        ({"name": "x", "steps": [{"call": "x"}]}, "calls itself"),
        ({"name": "x", "steps": [{"call": "y"}]}, "no such skill"),
        ({"name": "x", "steps": [{"exec": "1"}]}, "is not a step"),
        ({"steps": [2]}, "name is 1 to 60"),
        *(({"name": "x", "steps": [bad]}, "not a move") for bad in (4, 2.5, "2", [2], 10**30)),
    ],
)
def test_a_bad_reply_is_sent_back_and_never_stored(server, safe, reply, flaw):
    library = SkillLibrary()
    with pytest.warns(cg.CurriculumWarning, match=flaw):
        [episode] = solve(library, safe(1), model(server, reply, attempts=2))
    assert not episode.success and not len(library) and flaw in prompts(server)[1]


def test_a_fraction_is_no_part_of_a_whole_numbered_move(server):
    env, library = gym.make("CurriculumEmotionalUser-v0"), SkillLibrary()
    replies = ({"name": "x", "steps": [move]} for move in ([0, 1.5, 0], [0, 1, 0]))
    solve(library, env, model(server, *replies, attempts=2), seed=0)
    assert [lesson.steps for lesson in library] == [((0, 1, 0),)]


def test_a_servers_fault_gives_up_one_task_and_the_teacher_does_not_hear(server, safe):
    class Listener(cg.Teacher):
        names, targets, heard = ("digits",), ({"digits": 1},), ()

        def update(self, feedback):
            self.heard += tuple(episode.success for episode in feedback.episodes)

        def mix(self):
            return cg.Mix(self.targets, [1.0])

    chat, teacher = model(server, 429, {"name": "x", "steps": [2]}, retries=0), Listener()
    with pytest.warns(cg.CurriculumWarning, match="rate limit"):
        episodes = solve(SkillLibrary(), safe(), chat, 2, teacher=teacher)
    assert [one.success for one in episodes] == [False, True] and teacher.heard == (True,)
    assert episodes[0].info["unscored"]
