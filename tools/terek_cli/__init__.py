"""The `terek` command: thin wrappers over the library, which each import it only when run."""
