"""The data types that every stage shares. No torch and no file I/O."""
