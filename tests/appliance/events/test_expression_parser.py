import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mien.core.errors import MienError
from mien.events.expression_parser import compile_expression
from mien.events.variables import create_variables
from support.tracks import add_signals, run_script


@pytest.fixture(scope="module")
def evaluate(bundle):
    signal_bundle = add_signals(bundle, "valence", "attention", "AU12_left")
    values = {"AU12": 4, "AU06": 3, "AU04": math.nan, "yaw": -20, "valence": 0.7, "attention": 0.9, "AU12_left": 2}
    face = run_script(signal_bundle, lambda _: values, seconds=2)[0][-1].faces[0]
    variables = create_variables(signal_bundle.manifest)
    return lambda text: compile_expression(text, variables)(face)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AU12 > 3 and AU06 > 2", 1),
        ("au12 > 3 AND au6 > 3.5", 0),
        ("AU01 > 1 and AU02 > 1 or AU12 > 1", 1),
        ("AU01 > 1 and (AU02 > 1 or AU12 > 1)", 0),
        ("not AU01 and not speaking", 1),
        ("smile and gesture_smile > .5 and AU12_on == 1 and emotion_joy >= joy and looking and AU12_left", 1),
        ("3 < AU12 < 3.5", 0),
        ("abs(yaw) > 15 and yaw < -15 and valence > 0.5", 1),
        ("AU12 - AU06 * 2 + 1 < 0 and max(AU01, AU12) / 2 > 1.5", 1),
        ("nod or nose_wrinkle", 0),
        ("AU04 < 1", math.nan),
        ("not AU04", math.nan),
        ("min(AU04, 1) != 2", math.nan),
        ("AU04 > 1 and AU01 > 1", 0),
        ("AU04 > 1 or AU12 > 1", 1),
        ("AU12 / 0 > 1", math.nan),
    ],
)
def test_expression_has_three_valued_result(evaluate, text, expected):
    assert evaluate(text) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("AU12 > 3 and AU99 > 2", "unknown label 'AU99' at position 14"),
        ("smiel", "unknown label 'smiel' at position 1; did you mean smile?"),
        ("AU12 > 3 and", "unexpected end of the expression at position 13"),
        ("", "unexpected end of the expression at position 1"),
        ("AU12 >> 3", "unexpected '>' at position 7"),
        ("AU12 > 3 && AU06", "unexpected '&' at position 10"),
        ("smile and yaw", "a number is not a condition at position 11"),
        ("open(AU12) > 1", "unknown function 'open' at position 1"),
        ("__import__('os')", "at position 12"),
        ("not " * 100 + "smile", "limit of 32 levels"),
    ],
)
def test_error_names_the_position_and_cause(evaluate, text, expected_error):
    with pytest.raises(MienError) as error:
        evaluate(text)
    assert expected_error in str(error.value)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.lists(
        st.sampled_from("AU12 AU04 smile 1e999 0 ( ) ( ) > == and or not - * / abs( min( , é .".split()), max_size=7
    )
)
def test_any_token_sequence_gives_a_truth_value_or_a_positioned_error(evaluate, tokens):
    try:
        value = evaluate(" ".join(tokens))
    except MienError as error:
        assert "at position" in str(error)
    else:
        assert value in (0, 1) or math.isnan(value)
