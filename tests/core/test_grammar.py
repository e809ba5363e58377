import pytest
from hypothesis import given
from hypothesis import strategies as st

from sae_perception.errors import InputError
from vlm_nav.language.grammar import clauses_in_order, is_only_motion
from vlm_nav.language.instruction import cleaned


@pytest.mark.parametrize(
    "text",
    [
        "go to x and then to y, finally z",
        "go to x. after that, find y; z",
        "before you go to y, visit x, then z",
        "before going to the y visit the x then z",
        "go to y after x, then z",
        "after x, go to y before z",
        "go to y, but first x, then z",
        "don't go to w, go to x then y then z",
        "x, not w, then y then z",
        "don't ever go to the w, the v or the u; go to x then y then z",
        "you shouldn't visit w, v and u. go to x then y then z",
        "avoid the w and go to x, then y rather than w, then z",
        "without touching the w go to x then y then z",
        "don't forget to mop x, then y then z",
        "go to y but not before x, then z",
        "go to x and after this go to y and after go to z",
        "go to x at once and y, then z",
        "go to y, but go to x first, then z",
        "go to y. before you do, visit x. then z",
    ],
)
def test_clauses_come_in_the_order_asked_for(text):
    words = " ".join(clauses_in_order(text)).replace(",", " ").split()
    assert [word for word in words if len(word) == 1] == ["x", "y", "z"]


@pytest.mark.parametrize("action", ["it", "saunter over to it", "can you find it", "where is it"])
def test_errands_need_no_tool(action):
    assert is_only_motion(action)


@pytest.mark.parametrize(
    "action", ["mop it", "go and mop it", "find it and mop it", "it needs mopping"]
)
def test_work_may_need_a_tool(action):
    assert not is_only_motion(action)


@given(st.lists(st.sampled_from(["before", "after", "then", "but first", ",", "x", "not", ""])))
def test_any_jumble_splits_without_inventing_words(words):
    assert " ".join(clauses_in_order(" ".join(words))).count("x") <= words.count("x")


def test_instructions_are_cleaned_or_refused():
    assert cleaned("\ufeff don\u2019t\tgo\x1b\n") == "don't go"
    for text in ("", " \n", "?!", "a" * 501):
        with pytest.raises(InputError):
            cleaned(text)
