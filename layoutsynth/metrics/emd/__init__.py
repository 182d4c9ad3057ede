"""Doc-EMD: the earth mover's distance between page layouts, and between sets of them."""
