"""Users' YAML files: reading sizers from them, and putting targets into them."""
