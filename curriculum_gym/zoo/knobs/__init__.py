"""Find an env's knobs, try them out, and make a preset from an env id."""
