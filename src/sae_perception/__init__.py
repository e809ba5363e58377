"""Vision-language perception that is scored and guided by segmentation-based attention entropy."""
