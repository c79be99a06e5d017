"""Decision scores, by `routes` and by `options`, and what they are good for."""
