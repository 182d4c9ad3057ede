"""One module or package per dataset format. Each defines a `FORMAT`, which `formats.registry` lists."""
