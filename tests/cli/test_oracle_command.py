import shlex
import sys

import pytest


def python(code):
    return shlex.join(
        [sys.executable, "-c", f"import json, sys, time; question = json.load(sys.stdin); {code}", "key123"]
    )


@pytest.mark.parametrize("code", ["print('Usually')", "print(json.dumps({'answer': question['choices'][1]['key']}))"])
def test_a_programs_answers_are_recorded_as_a_programs(demo_command_line, code):
    demo_command_line("learn-class", "car", "--budget", 2, "--oracle-command", python(code))
    listing = demo_command_line.json("answers")
    assert [(answer["answer"], answer["source"]) for answer in listing["answers"]] == [("usually", "program")] * 2
    assert "key123" not in str(listing)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (python("print('perhaps')"), "said 'perhaps'"),
        (python("print('u')"), "said 'u'"),
        (python("print('{}')"), "no answer"),
        (python("sys.exit(3)"), "status 3"),
        ("no-such-program-anywhere", "cannot be run"),
        ("'unclosed", "cannot be read"),
    ],
)
def test_a_failing_program_gets_one_line(demo_command_line, command, message):
    assert message in demo_command_line.error("learn-class", "car", "--oracle-command", command)
    assert demo_command_line.json("answers")["answers"] == []


def test_a_slow_program_is_stopped(demo_command_line):
    options = "--oracle-command", python("time.sleep(600)"), "--oracle-timeout", 0.5
    assert "no answer in 0.5 s" in demo_command_line.error("learn-class", "car", *options)
