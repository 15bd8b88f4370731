"""Text in and out, for tools and documents alike: decoding, HTML, passages, ranking and writing."""
