"""Works with users' YAML files: reads sizers from them, and writes targets into them."""
