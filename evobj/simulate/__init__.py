"""Generated shapes, room layout and a simulated scanner."""
