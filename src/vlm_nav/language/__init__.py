"""From an instruction to steps. Grammar finds the structure; the model supplies world knowledge."""
