"""Random numbers, and their warps onto discs, cones and hemispheres."""
