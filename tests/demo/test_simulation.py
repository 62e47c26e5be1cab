import numpy as np

from robolens.demo.kinematics import HAND, link_poses, solve_ik
from robolens.demo.simulation import CUBE, DROPPED_CUBE, FAULTS, PLATE, demo_episodes


def test_the_hand_goes_where_it_is_sent_and_points_down():
    goals = np.random.default_rng(0).uniform([-1, 0.18, 0, -1, 0], [1, 0.3, 0.15, 1, 1], (20, 5))
    tips = link_poses(solve_ik(goals)).hand @ (0, 0, HAND, 1)
    bearing, reach, height = goals.T[:3]
    np.testing.assert_allclose(tips[:, :3].T, [reach * np.cos(bearing), reach * np.sin(bearing), height])


def test_a_whole_episode_moves_the_cube_from_the_table_onto_the_plate():
    plate = PLATE[1] * np.array([np.cos(PLATE[0]), np.sin(PLATE[0])])
    for id, episode in enumerate(demo_episodes()):
        start, end = episode.cube[[0, -1], :3, 3]
        assert abs(start[2] - CUBE / 2) < 1e-3
        assert (np.linalg.norm(end[:2] - plate) < 0.04) == (
            FAULTS.get(id) != "cut short" and id != DROPPED_CUBE
        )
