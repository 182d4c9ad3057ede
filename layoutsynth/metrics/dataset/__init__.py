"""The gate for pages with images, which compares their labels and pixels with those of real pages."""
