"""From an image and its result to the steps between them: size, filter, crop, pad and colours."""
