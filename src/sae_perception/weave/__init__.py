"""VisionWeaver (Wang et al., 2025): a router mixes vision experts into a model's image patches.

This module imports no torch; the model is in `weave.model`.
"""

FUSIONS = ("routed", "sum", "concat", "control")
"""The second and third are ablations. `control` has as many trained weights, and no experts."""
STAGES = {"adapters": 7e-3, "1": 2e-4, "2": 2e-5, "frozen": 2e-5, "lora": 2e-4}
"""What can be trained, with its learning rate; see `training.choose_weights`."""
