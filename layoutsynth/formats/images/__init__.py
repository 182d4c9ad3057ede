"""Page images: lookup, decoding, validation and export, as well as PDF pages and OCR."""
