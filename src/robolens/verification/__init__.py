"""`verify`: whether a converted dataset holds what its source holds, and if not, why."""
