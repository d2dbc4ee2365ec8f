"""`mental_simulation` on small cases worked by hand, and its faults."""

import pytest

from worldspec.dsl.experiment import Experiment
from worldspec.dsl.loading import load
from worldspec.dsl.source import Source
from worldspec.interpreter.testing import run_tests

# It never moves, and what it feels next depends only on what it feels now and on its command.
STILL = """
type Feeling = {%(feelings)s}
entity a {
  attribute feeling: Feeling = rest
  attribute touch: bool = false
  motor move: {%(moves)s} = p
  action { next feeling = %(rule)s }
}
param depth: 0..12 = 3
param cap: int >= 1 = 3
param penalty: {seen_rows, all_rows} = seen_rows
param worth[Feeling]: real = -1
gamma a = mental_simulation(
  advances: 0, camera: [false], camera_ahead: 0, movable: false,
  value: feeling, utility: worth, goal: paid, force: touch, blocked: true, pushed: false,
  variables: [feeling: own_value, touch: own_force, act: own_action],
  depth: depth, most_parents: cap, penalty: penalty,
)
"""
TOGGLE = STILL % {
    "feelings": "rest, lit, paid",
    "moves": "p, q",
    "rule": "if (feeling == lit) != (move == q) then lit else rest",
}
# From rest, p pays after one toll, q after two turns of near and nearer, and r at once.
ROUTES = STILL % {
    "feelings": "rest, toll, near, nearer, paid",
    "moves": "p, q, r",
    "rule": """match feeling {
      rest -> match move {p -> toll, q -> near, r -> paid},
      near -> nearer, {toll, nearer} -> paid, paid -> rest}""",
}


def failures(text):
    outcomes = list(run_tests(Experiment(load(Source("test.world", text))).validated(), 1))
    assert outcomes
    return [each.failure for each in outcomes if each.failure]


def toggled(cycles, settings, expected):
    """Four transitions a cycle, one for each of rest and lit with each of p and q."""
    return f"""test "{cycles} {settings}" with a {{
      {settings}
      repeat {2 * cycles} times {{ step a.move = p  step a.move = q }}
      step
      brief a.learn
      expect {expected}
    }}"""


def test_structure_follows_the_criterion_and_its_ties():
    # No one parent tells anything. Feeling and act together gain N ln 2, and their 6 rows in place
    # of 2 cost (6 - 2)(3 - 1) ln(N) / 2 more, so N = 16 is an exact tie. Counting rows seen, they
    # cost (4 - 1) ln N more than the constant touch, which N = 8 does not repay and N = 12 does.
    touch, both = (
        "a.parent[feeling] == [false, true, false]",
        "a.parent[feeling] == [true, false, true]",
    )
    tests = [
        toggled(4, "set penalty = all_rows", touch),
        toggled(5, "set penalty = all_rows", both),
        toggled(2, "", touch),
        toggled(3, "", both),
        toggled(50, "set cap = 1", touch),
    ]
    assert failures(TOGGLE + "\n".join(tests)) == []


def test_tables_hold_the_counts_of_the_rows_seen():
    expected = """a.rows_used[feeling] == 4 and sum(a.times) == 20
      expect [a.given[feeling, r] for r in 1..4] == [[0, -1, 0], [0, -1, 1], [1, -1, 0], [1, -1, 1]]
      expect [a.counts[feeling, r] for r in 1..4] == [[5, 0, 0], [0, 5, 0], [0, 5, 0], [5, 0, 0]]
      expect a.probability[feeling, 2] == [0, 1, 0] and a.probability[feeling, 5] == [0, 0, 0]"""
    assert failures(TOGGLE + toggled(5, "", expected)) == []


def test_with_no_records_it_learns_no_network():
    test = (
        'test "x" with a { brief a.learn  step  expect not any(a.parent) and a.plan_length == 0 }'
    )
    assert failures(TOGGLE + test) == []


def test_plans_have_the_highest_utility():
    def planned(title, settings, moves, utility, tried="p, q"):
        steps = [f"a.plan[{at + 1}] == {move}" for at, move in enumerate(moves)]
        steps += [f"a.move == {moves[0]}"] if moves else []
        return f"""test "{title}" with a {{
          repeat 400 times {{ step a.move = uniform({{{tried}}}) }}
          brief a.learn
          freeze a
          set worth[paid] = 10
          {settings}
          set a.feeling = rest
          step
          expect {" and ".join([f"a.plan_length == {len(moves)}", *steps])}
          expect a.plan_utility == {utility}
        }}"""

    tests = [
        planned("a reward ends a plan", "", "r", 10, tried="p, q, r"),
        planned("what was never tried is never planned", "", "pp", 9),
        planned("a longer way can be cheaper", "set worth[toll] = -3", "qpp", 8),
        planned("a tie goes to the first", "set worth[toll] = -2", "pp", 8),
        planned("it sees only so far", "set worth[toll] = -3  set depth = 2", "pp", 7),
        planned("no reward in sight", "set depth = 1", "", 0),
        planned("a reward not worth its toll", "set worth[toll] = -20  set depth = 2", "", 0),
        planned("no foresight", "set depth = 0", "", 0, tried="p, q, r"),
    ]
    assert failures(ROUTES + "\n".join(tests)) == []


# Another shape: two crabs that only sidestep, with two motors, cameras to the side, and numbers
# with gaps for labels. A shell (colour 7) pays when it is pushed to the mark (colour -2).
CRABS = """
type Shade = {-2, 3, 7, 40}
entity crab[i in 1..2] {
  attribute x: 0..5 = i - 1
  attribute shell: 0..5 = 2
  attribute pay: {-10, 0, 50} = 0
  attribute touch: 5..7 = 5
  motor way: {-1, 1} = 1
  motor go: bool = false
  define shade(at: int): Shade =
    if at == shell then 7 else if at == 5 then -2 else if at in 0..5 then 3 else 40
  sense eyes = [shade(x + k) for k in -1..2]
  action {
    let pushes = go and x + way == shell and shell + way in 0..5
    let stuck = go and not pushes and (x + way == shell or x + way not in 0..5)
    next x = if go and not stuck then x + way else x
    next shell = shell + way * pushes
    next touch = if pushes then 6 else if stuck then 7 else 5
    next pay = if pushes and shell + way == 5 then 50 else if stuck then -10 else 0
  }
}
gamma crab = mental_simulation(
  advances: 0, sidesteps: way * go, camera: eyes, camera_ahead: 0, camera_right: [-1, 0, 1, 2],
  movable: [s == 7 for s in Shade], value: pay, utility: [-10, -1, 50], goal: 50,
  force: touch, blocked: 7, pushed: 6, depth: 4, reach: 8,
  variables: [own_action, map_object, map_colour, own_force, own_value], right: [0, 1, 2, 0, 0],
)
trial play for 30 steps {
  for i in 1..2 {
    brief crab[i].carried([0, i - 1 - crab[i].x], 0)
    set crab[i].x = i - 1
  }
  forget crab.object
  for i in 1..2 { brief crab[i].object_at([0, 3 - i], 7) }
  reset { keep crab.x }
}
protocol {
  phase training for 200 trials { trial play }
  brief crab.learn
  phase testing for 1 trial { probe play }
}
measure delay[i in 1..2] = latency(crab[i].pay == 50) per trial during testing
test "each takes the shortest way" with protocol {
  expect delay == [3, 2]
  expect crab[1].floor[5, 0] == -2 and crab[2].floor[4, 0] == -2 and crab[2].floor[-2, 0] == 40
}
"""


def test_it_learns_a_world_of_another_shape():
    assert failures(CRABS) == []


def test_the_map_follows_turns_pushes_and_briefings():
    text = """world mapped extends insight
    test "map" for trained with agent {
      set boxes.at[3, 2] = true
      step agent.move = right
      expect agent.known[0, -1] and agent.floor[0, -1] == cyan and count(agent.known) == 2
      step agent.move = forward
      expect agent.map_heading == east and agent.object[1, 0] and not agent.known[1, 0]
      freeze agent
      repeat 3 times { step agent.move = forward }
      expect agent.map_place == [2, 0] and agent.object[3, 0] and count(agent.object) == 1
      expect agent.known[1, 0] and agent.object_colour[3, 0] == blue and sum(agent.times) == 1
    }
    test "briefings" for trained with agent {
      brief agent.carried([2, -1], -1)
      brief agent.object_at([3, 1], blue)
      expect agent.map_place == [-1, -2] and agent.map_heading == west
      expect agent.object[-4, -3] and count(agent.object) == 1 and not any(agent.known)
    }"""
    assert failures(text) == []


def walker(body, **changes):
    arguments = {
        "advances": "move == 1",
        "camera": "[false]",
        "camera_ahead": "1",
        "movable": "[false, true]",
        "value": "n",
        "utility": "0",
        "goal": "0",
        "force": "n",
        "blocked": "8",
        "pushed": "9",
        "variables": "[own_value, own_force, own_action]",
    } | changes
    return f"""
    entity a {{
      attribute n: 0..9 = 0
      motor move: 1..4 = 1
      action {{ next n = (n + 1) mod 5 }}
    }}
    gamma a = mental_simulation({", ".join(f"{k}: {v}" for k, v in arguments.items())})
    test "x" with a {{ {body}  expect a.plan_length == 0 }}"""


def walk(steps):
    return f"repeat {steps} times {{ step a.move = 1 }}"


def with_objects(count):
    return f"[own_value, own_force, own_action{', map_object' * count}]"


@pytest.mark.parametrize(
    ("body", "name", "too_little", "enough"),
    [
        (walk(4), "reach", 3, 4),
        ("brief a.carried([0, -5], 0)", "reach", 4, 5),
        ("brief a.object_at([-5, 0], true)", "reach", 4, 5),
        (walk(4), "records", 2, 3),
        ("repeat 200 times { step a.move = 2 }  brief a.learn", "rows", 4, 5),
    ],
)
def test_running_out_of_room_names_what_to_raise(body, name, too_little, enough):
    [failure] = failures(walker(body, **{name: too_little}))
    assert failure.code == "mechanism-failed"
    assert f"raise `{name}`" in failure.message
    assert failures(walker(body, **{name: enough})) == []


@pytest.mark.parametrize(
    ("body", "changes", "said"),
    [
        ("brief a.carried([9223372036854775807, 0], 0)", {}, "raise `reach`"),
        ("step", {"variables": "[own_value, own_value, own_action]"}, "exactly one each"),
        ("step", {"variables": with_objects(60)}, "combinations"),
        ("step", {"pushed": "8"}, "different forces"),
        ("step", {"depth": "10"}, "lower `depth`"),
        ("brief a.learn", {"variables": with_objects(12)}, "lower `most_parents`"),
        ("brief a.object_at([1, 0], false)", {}, "not `movable`"),
        ("step  brief a.carried([1, 0], 0)", {}, "lose its place"),
    ],
)
def test_what_it_cannot_do_is_a_clear_fault(body, changes, said):
    [failure] = failures(walker(body, **changes))
    assert failure.code == "mechanism-failed"
    assert said in failure.message


def test_a_probe_cannot_come_between_a_move_and_its_outcome():
    protocol = "protocol { phase p for 2 steps  phase q for 1 trial { probe for 1 step } }"
    [failure] = failures(protocol + walker("").replace("with a", "with a, protocol"))
    assert "lose its place" in failure.message
