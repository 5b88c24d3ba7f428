"""Network definitions. Key names follow the published checkpoints."""
