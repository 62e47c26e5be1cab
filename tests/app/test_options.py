import panel as pn
import param
import pytest

from robolens.app.components.fields import Field
from robolens.app.options import Choice, Choices, Options
from tests.support.explorer import text_of


class Lunch(Options):
    dish = Choice()
    sides = Choices(default=[])
    large = param.Boolean()


@pytest.fixture
def lunch():
    return Lunch()


def rendered(parameter):
    """A field that has a model, as in a browser. Panel replaces a value only then."""
    field = Field(parameter)
    field.get_root()
    return field


def test_an_option_follows_its_default_until_it_is_chosen(lunch):
    lunch.offer("dish", ["soup", "pie"])
    lunch.offer("dish", ["pie", "soup"])
    assert (lunch.dish, lunch.state()) == ("pie", {})
    lunch.dish = "soup"
    lunch.offer("dish", ["rice", "soup"])
    assert lunch.state() == {"dish": "soup"}
    lunch.dish = "rice"
    assert lunch.state() == {}


def test_a_restored_value_is_not_replaced_by_a_default_that_comes_later(lunch):
    lunch.restore({"large": False})
    lunch.suggest(large=True)
    assert lunch.state() == {"large": False}


def test_a_widget_never_replaces_a_value_that_is_not_on_offer_yet(lunch):
    field = rendered(lunch.param.dish)
    lunch.offer("dish", ["soup", "pie"])
    lunch.dish = "rice"
    assert (lunch.dish, field.widget.value) == ("rice", "rice")
    lunch.offer("dish", ["rice", "noodles"], "noodles")
    assert (lunch.dish, field.widget.value, field.widget.values) == ("rice", "rice", ["rice", "noodles"])


def test_a_wrong_value_is_told_of_beside_its_control_until_it_is_set_again(lunch):
    field = rendered(lunch.param.sides)
    lunch.restore({"sides": ["beans", "chisp"]})
    lunch.offer("sides", ["beans", "chips"], ["beans"])
    assert (field.widget.value, "Did you mean 'chips'" in text_of(field)) == (["beans"], True)
    field.widget.value = ["chips"]
    assert (lunch.sides, "Did you mean" in text_of(field)) == (["chips"], False)


def test_a_choice_that_the_data_no_longer_has_gives_way_without_an_error(lunch):
    lunch.offer("dish", ["soup", "pie"])
    lunch.dish = "pie"
    lunch.offer("dish", ["soup"])
    assert (lunch.dish, lunch.errors) == ("soup", {})


def test_one_visitor_s_choices_are_not_another_s(lunch):
    lunch.offer("dish", ["soup"])
    lunch.dish = "secret"
    assert pn.widgets.Select.from_param(Lunch().param.dish).values == []
