"""The embodiment tags of GR00T N1.7, and the configs that it has built in."""

from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality
from robolens.errors import unknown

NEW_EMBODIMENT = "new_embodiment"
TAGS = {
    "OXE_DROID_RELATIVE_EEF_RELATIVE_JOINT": "oxe_droid_relative_eef_relative_joint",
    "XDOF": "xdof_relative_eef_relative_joint",
    "XDOF_SUBTASK": "xdof_relative_eef_relative_joint_subtask",
    "REAL_G1": "real_g1_relative_eef_relative_joints",
    "REAL_R1_PRO_SHARPA": "real_r1_pro_sharpa_relative_eef",
    "REAL_R1_PRO_SHARPA_HUMAN": "real_r1_pro_sharpa_relative_eef_human",
    "REAL_R1_PRO_SHARPA_MAXINSIGHTS": "real_r1_pro_sharpa_relative_eef_maxinsights",
    "REAL_R1_PRO_SHARPA_MECKA": "real_r1_pro_sharpa_relative_eef_mecka",
    "UNITREE_G1": "unitree_g1_full_body_with_waist_height_nav_cmd",
    "UNITREE_G1_SONIC": "unitree_g1_sonic",
    "SIMPLER_ENV_GOOGLE": "simpler_env_google",
    "SIMPLER_ENV_WIDOWX": "simpler_env_widowx",
    "LIBERO_PANDA": "libero_sim",
    "NEW_EMBODIMENT": NEW_EMBODIMENT,
    "ROBOCASA_GR1_TABLETOP": "robocasa_gr1_tabletop",
    "ROBOCASA_PANDA_OMRON": "robocasa_panda_omron",
}
TAG_NAMES = {value: name for name, value in TAGS.items()}


def find_tag(text: str) -> str | None:
    """The value of the tag that `text` names, by name or by value and in any case."""
    word = text.strip().lower().removeprefix("embodimenttag.").replace("-", "_")
    return word if word in TAG_NAMES else TAGS.get(word.upper())


def tag_value(text: str) -> str:
    """As `find_tag`, or an error that lists the tags."""
    if value := find_tag(text):
        return value
    raise unknown("embodiment tag", text, TAGS)


def _config(
    name: str,
    cameras: str,
    state: str,
    action: str,
    horizon: int,
    *configs: ActionConfig,
    language: str = "annotation.human.action.task_description",
    video_steps: tuple[int, ...] = (0,),
    sin_cos: str = "",
) -> tuple[str, Config]:
    return TAGS[name], Config(
        TAGS[name],
        state=Modality(keys=tuple(state.split()), sin_cos_keys=tuple(sin_cos.split())),
        action=Modality(tuple(range(horizon)), tuple(action.split()), action_configs=configs or None),
        video=Modality(video_steps, tuple(cameras.split())),
        language=Modality(keys=(language,)),
    )


_RELATIVE, _ABSOLUTE = ActionConfig("RELATIVE"), ActionConfig("ABSOLUTE")
_G1_STATE = "left_leg right_leg waist left_arm right_arm left_hand right_hand"
_G1_LANGUAGE = "annotation.human.task_description"
_GR1_KEYS = "left_arm right_arm left_hand right_hand waist"
_DROID_KEYS = "eef_9d gripper_position joint_position"
_CARTESIAN = "x y z roll pitch yaw gripper"

BUILT_IN = dict(
    [
        _config(
            "OXE_DROID_RELATIVE_EEF_RELATIVE_JOINT",
            "exterior_image_1_left wrist_image_left",
            _DROID_KEYS,
            _DROID_KEYS,
            40,
            ActionConfig("RELATIVE", "EEF", "XYZ_ROT6D", "eef_9d"),
            ActionConfig("ABSOLUTE", state_key="gripper_position"),
            ActionConfig("RELATIVE", state_key="joint_position"),
            language="annotation.language.language_instruction",
            video_steps=(-15, 0),
        ),
        _config(
            "UNITREE_G1",
            "ego_view",
            _G1_STATE,
            "left_arm right_arm left_hand right_hand waist base_height_command navigate_command",
            50,
            *[_RELATIVE] * 2,
            *[_ABSOLUTE] * 5,
            language=_G1_LANGUAGE,
        ),
        _config(
            "UNITREE_G1_SONIC",
            "ego_view",
            f"{_G1_STATE} projected_gravity",
            "motion_token left_hand_joints right_hand_joints",
            40,
            *[_ABSOLUTE] * 3,
            language=_G1_LANGUAGE,
        ),
        _config("SIMPLER_ENV_GOOGLE", "image", "x y z rx ry rz rw gripper", _CARTESIAN, 8),
        _config("SIMPLER_ENV_WIDOWX", "image_0", "x y z roll pitch yaw pad gripper", _CARTESIAN, 8),
        _config("LIBERO_PANDA", "image wrist_image", _CARTESIAN, _CARTESIAN, 16),
        _config(
            "ROBOCASA_GR1_TABLETOP",
            "ego_view_bg_crop_pad_res256_freq20",
            _GR1_KEYS,
            _GR1_KEYS,
            8,
            *[_RELATIVE] * 4,
            _ABSOLUTE,
            language="task",
            sin_cos=_GR1_KEYS,
        ),
        _config(
            "ROBOCASA_PANDA_OMRON",
            "res256_image_side_0 res256_image_side_1 res256_image_wrist_0",
            "gripper_qpos base_position base_rotation end_effector_position_relative "
            "end_effector_rotation_relative gripper_qvel end_effector_position_absolute "
            "end_effector_rotation_absolute joint_position joint_position_cos joint_position_sin "
            "joint_velocity",
            "gripper_close end_effector_position end_effector_rotation base_motion control_mode",
            8,
        ),
    ]
)
