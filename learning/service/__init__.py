"""The linker as a service. It runs in a helper process, so that web processes stay small and quick."""
