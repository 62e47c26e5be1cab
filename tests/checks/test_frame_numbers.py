from robolens import check
from tests.support.damage import assert_sound, edit_column, edit_rows, only, v2_rows


def test_a_lost_row_is_located(healthy):
    edit_rows((root := healthy()) / v2_rows(2), lambda rows: rows.pop(10))
    finding = only(check(root), "frame_numbers")
    assert (finding.episode, finding.frames) == (2, (9, 10))
    assert "9 is followed by 11" in finding.message


def test_rows_stored_out_of_order_are_sound(healthy):
    edit_rows((root := healthy()) / v2_rows(2), list.reverse)
    assert_sound(root, "frame_numbers", "row_numbers")


def test_frames_that_count_from_one_are_reported(healthy):
    edit_column((root := healthy()) / v2_rows(0), "frame_index", lambda frames: frames + 1)
    assert only(check(root), "frame_start").episode == 0


def test_an_index_that_starts_again_after_a_merge_is_reported(healthy):
    edit_column((root := healthy()) / v2_rows(3), "index", lambda index: index - index[0] + 1)
    assert 3 in only(check(root), "row_numbers").episodes
