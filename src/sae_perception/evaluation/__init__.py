"""CHAIR, POPE and hallucination detection, and the calibration that is fitted on their data."""

DETECTION_SCORES = (
    *("ours", "ours_without_detector", "detector", "yes", "sae_tuned"),
    *("sae", "var", "pe", "msp", "margin", "energy", "position", "ic"),
)
